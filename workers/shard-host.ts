import { randomUUID } from "node:crypto";
import { getHeapStatistics } from "node:v8";
import { type MessagePort, parentPort, resourceLimits, workerData } from "node:worker_threads";
import { type Endpoint, expose } from "comlink";
import { actorSystem } from "../actors/create-actors.ts";
import type { Beacon } from "../src/protocol/frames.ts";
import { type ClusterRecord, Layout, type ShardName, Subjects } from "../src/protocol/layout.ts";
import { ThreadBus } from "../src/runtime/embedded/thread-bus.ts";
import { ThreadJournals } from "../src/runtime/embedded/thread-journals.ts";
import { createLog } from "../src/runtime/log.ts";
import type { NatsSettings } from "../src/runtime/nats/connection.ts";
import { type Bus, DEFAULT_THRESHOLDS, type Journals, type Timings } from "../src/runtime/ports.ts";
import { ShardHost } from "../src/runtime/shards/shard-host.ts";
import { systemClock } from "../src/runtime/system-clock.ts";
import { PiscinaPool } from "./pool.ts";

/** How a thread reaches the bus and the journals: by its own connection, or through the main thread. */
export type Wiring = { nats: NatsSettings } | { cluster: string; bus: MessagePort; journals: MessagePort };

export interface HostSettings {
  manager: string;
  record: ClusterRecord;
  eligible: ShardName[];
  timings: Timings;
}

export interface HostControl {
  start(settings: HostSettings): Promise<void>;
  stop(): Promise<void>;
}

/** What a thread tells the main thread unasked. */
export type HostNews = { failed: string } | { announced: Beacon };

interface Connection {
  bus: Bus;
  journals: Journals;
  close(): Promise<void>;
}

async function connect(wiring: Wiring, name: string): Promise<Connection> {
  if ("nats" in wiring) {
    const { openNats } = await import("../src/runtime/nats/open.ts");
    return openNats(wiring.nats, name);
  }
  return { bus: new ThreadBus(wiring.bus), journals: new ThreadJournals(wiring.journals), close: async () => {} };
}

const { control, wiring } = workerData as { control: MessagePort; wiring: Wiring };
let stop = async (): Promise<void> => {};

/** The main thread ends the process with this message. */
function failed(cause: string): void {
  parentPort?.postMessage({ failed: cause } satisfies HostNews);
}

function announced(beacon: Beacon): void {
  parentPort?.postMessage({ announced: beacon } satisfies HostNews);
}

const hostControl: HostControl = {
  async start({ manager, record, eligible, timings }) {
    const { bus, journals, close } = await connect(wiring, manager);
    const pool = new PiscinaPool();
    const heapBytes = getHeapStatistics().heap_size_limit - (resourceLimits.maxYoungGenerationSizeMb ?? 0) * 2 ** 20;
    const world = {
      clock: systemClock,
      bus,
      journals,
      pool,
      timings,
      thresholds: DEFAULT_THRESHOLDS,
      heapBytes,
      log: createLog("manager", manager),
    };
    const subjects = new Subjects("nats" in wiring ? wiring.nats.cluster : wiring.cluster);
    const identity = {
      host: `${manager}/${randomUUID()}`,
      manager,
      eligible,
      alone: !("nats" in wiring),
      failed,
      announced,
    };
    const host = new ShardHost(world, new Layout(record), subjects, identity, actorSystem);
    stop = async () => {
      host.stop();
      await Promise.all([close(), pool.close()]);
    };
  },
  stop: () => stop(),
};
expose(hostControl, control as unknown as Endpoint);
