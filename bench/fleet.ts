import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Agent } from "../src/agent/agent.ts";
import type { Client } from "../src/client/client.ts";
import { findNatsServer } from "../src/deploy/processes/nats-server.ts";
import type { Resources } from "../src/model/resources.ts";
import { Subjects } from "../src/protocol/layout.ts";
import { canSyncEveryWrite } from "../src/runtime/nats/durability.ts";
import { openNats } from "../src/runtime/nats/open.ts";
import { type Bus, DEFAULT_TIMINGS } from "../src/runtime/ports.ts";
import { systemClock } from "../src/runtime/system-clock.ts";
import { SimulatedMachine } from "../test/simulation/machine.ts";
import { withCluster } from "./cluster.ts";
import { type Processes, show, until } from "./measure.ts";

const CLUSTER = "main";
export const NODE: Resources = { memory: 4096, vcores: 4 };

/** The client writes to its socket after every timer and callback. A fleet has too many of those for one process. */
function gathering(bus: Bus): Bus {
  const frames: Parameters<Bus["publish"]>[] = [];
  const flush = (): void => {
    for (const frame of frames.splice(0)) bus.publish(...frame);
  };
  return {
    publish: (...frame) => frames.push(frame) === 1 && setImmediate(flush),
    subscribe: (pattern, deliver) => bus.subscribe(pattern, deliver),
  };
}

/** Real agents on simulated machines, all in this process and on one connection. */
export class Fleet {
  /** How many containers have run to their end. */
  ended = 0;
  private readonly machines: SimulatedMachine[];
  private readonly bus: Bus;
  private agents: Agent[] = [];

  constructor(size: number, bus: Bus) {
    const witnesses = [{ ended: () => this.ended++ }];
    this.bus = gathering(bus);
    this.machines = Array.from(
      { length: size },
      (_, at) => new SimulatedMachine(`n${at}`, NODE, systemClock, witnesses),
    );
  }

  /** Containers that the cluster has not yet told their agents to forget. */
  get remembered(): number {
    return this.machines.reduce((count, machine) => count + machine.remembered, 0);
  }

  /** Starts every agent in the same instant, and returns when each has its link. */
  async connect(): Promise<void> {
    const subjects = new Subjects(CLUSTER);
    this.agents = this.machines.map((machine) => {
      const { name, incarnation, capacity } = machine;
      machine.joined = undefined;
      return new Agent({
        name,
        machine: { kind: "machine", incarnation, host: name, capacity },
        clock: systemClock,
        bus: this.bus,
        subjects,
        heartbeatMs: DEFAULT_TIMINGS.heartbeatMs,
        runner: machine,
        memory: machine,
        calls: {},
        failed: (cause) => console.error(cause),
      });
    });
    await until("every agent to link", () => this.machines.every((machine) => machine.joined));
  }

  disconnect(): void {
    for (const agent of this.agents.splice(0)) agent.close();
  }
}

export interface Fleeted {
  client: Client;
  fleet: Fleet;
  processes: Processes;
  home: string;
}

export async function readyNodes(client: Client): Promise<number> {
  return (await client.nodes()).nodes.filter((node) => node.state === "ready").length;
}

/** Runs `work` against `heddle up --cluster` with a fleet of this size. */
export async function withFleet<T>(size: number, work: (cluster: Fleeted) => Promise<T>): Promise<T> {
  const server = await findNatsServer(console.error);
  const durability = canSyncEveryWrite(server.version)
    ? "syncs every commit"
    : "does NOT sync; set HEDDLE_NATS_SERVER to 2.11+";
  show(`nats-server ${server.version}`, durability);
  return withCluster(["--cluster", "--no-restart", "--agents", "0"], async (client, { home }) => {
    const children: { role: string; pid: number }[] = JSON.parse(readFileSync(join(home, "processes.json"), "utf8"));
    const processes = Object.fromEntries(children.map(({ role, pid }) => [role, pid]));
    // An agent's own account may speak for one node only, so the fleet connects as its manager does.
    const url = /(?:^|\0)HEDDLE_NATS=([^\0]+)/.exec(readFileSync(`/proc/${processes.manager}/environ`, "utf8"))?.[1];
    const nats = await openNats({ urls: [String(url)], cluster: CLUSTER, replicas: 1 }, "fleet");
    const fleet = new Fleet(size, nats.bus);
    try {
      await fleet.connect();
      await until("every node to be ready", async () => (await readyNodes(client)) === size, 250);
      return await work({ client, fleet, processes, home });
    } finally {
      fleet.disconnect();
      await nats.close();
    }
  });
}
