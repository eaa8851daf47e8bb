import { availableParallelism } from "node:os";
import { MessageChannel, MessagePort, Worker } from "node:worker_threads";
import { type Endpoint, wrap } from "comlink";
import type { HostControl, HostNews, HostSettings, Wiring } from "../../workers/shard-host.ts";
import { messageOf } from "../model/errors.ts";
import type { Layout, ShardName } from "../protocol/layout.ts";
import type { Lifetime } from "../runtime/lifetime.ts";
import { createLog } from "../runtime/log.ts";
import { DEFAULT_TIMINGS, type Log } from "../runtime/ports.ts";
import { BeaconRelay } from "../runtime/shards/beacon-relay.ts";
import { systemClock } from "../runtime/system-clock.ts";

/** It only guards against a hang, so it allows for a machine that is emulated or overloaded. */
const START_DEADLINE_MS = 300_000;
const STOP_DEADLINE_MS = 3000;
const RESTART_DELAY_MS = 500;
/** Four times V8's default, so that most of a busy turn's objects die before they are copied. It fills only under load. */
const YOUNG_GENERATION_MIB = 192;

export interface ManagerSettings {
  name: string;
  layout: Layout;
  threads?: number;
  nodeLossMs?: number;
  /** Sends a beacon from the main thread, for a thread that is busy. */
  publishBeacon(bytes: Uint8Array): void;
}

/** Starts the threads that host shards, and replaces any that dies. `wire` is called for each new thread. */
export async function startManager(lifetime: Lifetime, settings: ManagerSettings, wire: () => Wiring): Promise<void> {
  const { name, layout, threads = Math.min(4, Math.ceil(availableParallelism() / 2)) } = settings;
  const timings = { ...DEFAULT_TIMINGS, nodeLossMs: settings.nodeLossMs ?? DEFAULT_TIMINGS.nodeLossMs };
  const log = createLog("manager", name);
  const hosts = deal(layout.shards, threads).map((eligible) => {
    const relay = new BeaconRelay(systemClock, timings.beaconMs, settings.publishBeacon);
    return new HostThread({ manager: name, record: layout.record, eligible, timings }, wire, relay, log, lifetime.fail);
  });
  lifetime.onStop(() => Promise.all(hosts.map((host) => host.stop())));
  await Promise.all(hosts.map((host) => host.start()));
}

/** The scheduler has a thread to itself as soon as there are two. */
function deal(shards: ShardName[], threads: number): ShardName[][] {
  if (threads === 1) return [shards];
  const others = shards.filter((shard) => shard !== "scheduler");
  const count = Math.min(threads - 1, others.length);
  return [
    ["scheduler"],
    ...Array.from({ length: count }, (_, thread) => others.filter((_, at) => at % count === thread)),
  ];
}

class HostThread {
  private readonly settings: HostSettings;
  private readonly wire: () => Wiring;
  private readonly relay: BeaconRelay;
  private readonly log: Log;
  private readonly fail: (cause: string) => void;
  private running: { worker: Worker; control: HostControl } | undefined;
  private stopped = false;

  constructor(settings: HostSettings, wire: () => Wiring, relay: BeaconRelay, log: Log, fail: (cause: string) => void) {
    this.fail = fail;
    this.settings = settings;
    this.wire = wire;
    this.relay = relay;
    this.log = log;
  }

  async start(): Promise<void> {
    const wiring = this.wire();
    const { port1, port2 } = new MessageChannel();
    const worker = new Worker(new URL("../../workers/shard-host.js", import.meta.url), {
      resourceLimits: { maxYoungGenerationSizeMb: YOUNG_GENERATION_MIB },
      workerData: { control: port2, wiring },
      transferList: [port2, ...Object.values(wiring).filter((value) => value instanceof MessagePort)],
    });
    const control: HostControl = wrap<HostControl>(port1 as unknown as Endpoint);
    this.running = { worker, control };
    worker.on("error", (error) =>
      this.log.error({ err: error, shards: this.settings.eligible }, "a shard thread crashed"),
    );
    worker.on("message", (news: HostNews) =>
      "failed" in news ? this.fail(news.failed) : this.relay.announced(news.announced),
    );
    worker.on("exit", () => {
      this.relay.stop();
      this.running = undefined;
      setTimeout(() => this.restart(), RESTART_DELAY_MS);
    });
    await guarded(worker, control.start(this.settings), START_DEADLINE_MS);
  }

  async stop(): Promise<void> {
    this.stopped = true;
    const { running } = this;
    if (!running) return;
    await guarded(running.worker, running.control.stop(), STOP_DEADLINE_MS).catch(() => {});
    await running.worker.terminate();
  }

  private restart(): void {
    if (this.stopped) return;
    this.start().catch((error) => {
      this.log.error({ cause: messageOf(error) }, "a shard thread did not start");
      this.running?.worker.terminate();
    });
  }
}

/** A comlink call to a dead thread never settles by itself. */
function guarded(worker: Worker, call: Promise<void>, deadlineMs: number): Promise<void> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Error("a shard thread does not answer")), deadlineMs);
    worker.once("exit", () => reject(new Error("a shard thread has died")));
    call.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
