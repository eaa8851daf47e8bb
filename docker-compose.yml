# Put secrets of your own in .env first (see docs/operations.md). --insecure is for the private network between them.
name: heddle

x-heddle: &heddle
  build: .
  init: true
  restart: unless-stopped
  depends_on: [nats]
  environment: &environment
    HEDDLE_NATS: nats://heddle:${NATS_PASSWORD:?set NATS_PASSWORD in .env}@nats:4222

configs:
  nats:
    content: |
      # max_file_store is more than any disk. The default, 75% of the space that is free at the start, can prevent a restart.
      jetstream { store_dir: /data, max_file_store: 1125899906842624, sync_interval: always }
      system_account: system
      accounts {
        system { exports: [{ service: "$$SYS.REQ.SERVER.PING.JSZ", response_type: stream }] }
        heddle {
          jetstream: enabled
          imports: [{ service: { account: system, subject: "$$SYS.REQ.SERVER.PING.JSZ" }, to: "heddle-servers.settings" }]
          users: [
            { user: heddle, password: "${NATS_PASSWORD:?set NATS_PASSWORD in .env}" }
            {
              user: agent-1, password: "${AGENT_1_PASSWORD:?set AGENT_1_PASSWORD in .env}"
              permissions: { publish: "heddle.main.agent.agent-1.>", subscribe: "heddle.main.to.agent-1.>" }
            }
            {
              user: agent-2, password: "${AGENT_2_PASSWORD:?set AGENT_2_PASSWORD in .env}"
              permissions: { publish: "heddle.main.agent.agent-2.>", subscribe: "heddle.main.to.agent-2.>" }
            }
            {
              user: agent-3, password: "${AGENT_3_PASSWORD:?set AGENT_3_PASSWORD in .env}"
              permissions: { publish: "heddle.main.agent.agent-3.>", subscribe: "heddle.main.to.agent-3.>" }
            }
          ]
        }
      }

services:
  nats:
    image: nats:2.14-alpine
    restart: unless-stopped
    command: [--config, /etc/heddle-nats.conf]
    configs: [{ source: nats, target: /etc/heddle-nats.conf }]
    volumes: ["nats:/data"]
  manager-1:
    <<: *heddle
    command: [manager, --insecure, --name, manager-1]
  manager-2:
    <<: *heddle
    command: [manager, --insecure, --name, manager-2]
  gateway:
    <<: *heddle
    command: [gateway, --insecure, --name, gateway, --host, 0.0.0.0, --port, "8088"]
    environment:
      <<: *environment
      HEDDLE_TOKEN: ${HEDDLE_TOKEN:?set HEDDLE_TOKEN in .env}
    ports: ["127.0.0.1:8088:8088"]
  agent-1:
    <<: *heddle
    command: [agent, --insecure, --same-user, --name, agent-1, --resources, "memory=4Gi,vcores=4"]
    environment:
      HEDDLE_NATS: nats://agent-1:${AGENT_1_PASSWORD}@nats:4222
    volumes: ["agent-1:/var/lib/heddle"]
  agent-2:
    <<: *heddle
    command: [agent, --insecure, --same-user, --name, agent-2, --resources, "memory=4Gi,vcores=4"]
    environment:
      HEDDLE_NATS: nats://agent-2:${AGENT_2_PASSWORD}@nats:4222
    volumes: ["agent-2:/var/lib/heddle"]
  agent-3:
    <<: *heddle
    command: [agent, --insecure, --same-user, --name, agent-3, --resources, "memory=4Gi,vcores=4"]
    environment:
      HEDDLE_NATS: nats://agent-3:${AGENT_3_PASSWORD}@nats:4222
    volumes: ["agent-3:/var/lib/heddle"]

volumes:
  nats:
  agent-1:
  agent-2:
  agent-3:
