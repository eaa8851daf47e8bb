import { DEFAULT_QUEUE_CONFIG, type QueueConfig, type QueueSpec } from "../../src/model/queue-config.ts";
import type { QueueFiles } from "../../src/model/source-files.ts";
import type { Peer } from "../../src/protocol/layout.ts";
import type { Effects } from "../../src/runtime/actor.ts";

const CONFIG_KEY = "config";
const SOURCE_KEY = "config-source";

/** Owns what the operator has set for the whole cluster. */
export class Cluster {
  config: QueueConfig;
  /** The files that it was read from, which YARN's REST API edits key by key. */
  source: QueueFiles | undefined;
  private readonly effects: Effects;

  constructor(effects: Effects, saved: ReadonlyMap<string, unknown>) {
    this.effects = effects;
    this.config = (saved.get(CONFIG_KEY) as QueueConfig | undefined) ?? DEFAULT_QUEUE_CONFIG;
    this.source = saved.get(SOURCE_KEY) as QueueFiles | undefined;
  }

  configure(config: QueueConfig, source: QueueFiles | undefined): void {
    this.config = config;
    this.source = source;
    this.effects.save(CONFIG_KEY, config);
    if (source) this.effects.save(SOURCE_KEY, source);
    else this.effects.erase(SOURCE_KEY);
    for (const shard of this.effects.layout.nodeShards) this.tellNodes(shard);
  }

  publish(queues: QueueSpec[]): void {
    this.effects.send("scheduler", CONFIG_KEY, { kind: "configuration", config: { ...this.config, queues } });
  }

  tellNodes(shard: Peer): void {
    this.effects.send(shard, CONFIG_KEY, { kind: "node-loss", timeoutMs: this.config.nodeLossTimeoutMs });
  }
}
