import { MOST_SAMPLES, type Pulse, type RecentEvent, type Sample, type Trouble } from "../../api/pulse.ts";
import { messageOf } from "../../model/errors.ts";
import type { NodeName } from "../../model/ids.ts";
import type { JobView } from "../../protocol/job-views.ts";
import type { NodeView } from "../../protocol/nodes.ts";
import type { Cancel } from "../../runtime/ports.ts";
import type { ClusterAccess } from "../cluster/cluster-access.ts";

const WATCHED_MS = 2000;
/** With no console open it takes only a sample, so that the first to open finds a past to draw. */
const UNWATCHED_MS = 30_000;
/** It rests this many times as long as a look took, so that a large cluster is looked at less often. */
const REST_FACTOR = 40;
const MOST_LISTED = 12;

export type PulseListener = (event: "pulse" | "trouble", data: Pulse | Trouble) => void;

function eventsOf({ id, name, user, state, submittedAt, startedAt, endedAt }: JobView): RecentEvent {
  const what = endedAt !== undefined ? state : startedAt !== undefined ? "started" : "was submitted";
  return {
    at: endedAt ?? startedAt ?? submittedAt,
    job: id,
    text: `${name} of ${user} ${state === "cancelled" ? "was cancelled" : what}`,
  };
}

/** Looks at the cluster once for all open consoles, so that their number costs the actors nothing. */
export class PulseFeed {
  private readonly cluster: ClusterAccess;
  private readonly listeners = new Set<PulseListener>();
  private samples: Sample[] = [];
  private nodeStates: Map<NodeName, string> | undefined;
  private nodeEvents: RecentEvent[] = [];
  private latest: Pulse | undefined;
  private serial = 0;
  private timer: NodeJS.Timeout | undefined;
  private closed = false;

  constructor(cluster: ClusterAccess) {
    this.cluster = cluster;
    this.schedule(UNWATCHED_MS);
  }

  listen(listener: PulseListener): Cancel {
    let isFirst = true;
    const own: PulseListener = (event, data) => {
      listener(event, event === "pulse" && isFirst ? { ...data, samples: this.samples } : data);
      isFirst &&= event !== "pulse";
    };
    if (this.latest) own("pulse", this.latest);
    else if (this.timer) this.schedule(0);
    this.listeners.add(own);
    return () => this.listeners.delete(own);
  }

  close(): void {
    this.closed = true;
    clearTimeout(this.timer);
  }

  private schedule(ms: number): void {
    clearTimeout(this.timer);
    if (!this.closed) this.timer = setTimeout(() => this.beat(), ms);
  }

  private async beat(): Promise<void> {
    this.timer = undefined;
    const startedAt = performance.now();
    try {
      const containers = await this.sample();
      this.latest = this.listeners.size > 0 ? await this.look(containers) : undefined;
      for (const listener of this.listeners) if (this.latest) listener("pulse", this.latest);
    } catch (error) {
      for (const listener of this.listeners) listener("trouble", { message: messageOf(error) });
    }
    const restMs = Math.min(Math.max(WATCHED_MS, REST_FACTOR * (performance.now() - startedAt)), 5 * WATCHED_MS);
    this.schedule(this.listeners.size > 0 || this.latest ? restMs : UNWATCHED_MS);
  }

  private async sample(): Promise<number> {
    const { total, used, pending, containers } = await this.cluster.caller.ask(
      "scheduler",
      "scheduler.totals",
      {},
      { timeoutMs: 5000 },
    );
    this.samples = [...this.samples.slice(1 - MOST_SAMPLES), { at: Date.now(), total, used, pending }];
    return containers;
  }

  private async look(containers: number): Promise<Pulse> {
    const { cluster } = this;
    const [{ queues }, nodes, jobs] = await Promise.all([
      cluster.caller.ask("control", "queues.list", {}),
      cluster.nodes(),
      cluster.jobs({}, 2 * MOST_LISTED),
    ]);
    const troubled = nodes.filter(({ state }) => state !== "ready");
    const events = [...jobs.map(eventsOf), ...this.noteChanges(nodes)].sort((a, b) => b.at - a.at);
    const { runningJobs: running = 0, pendingJobs: pending = 0 } = queues[0] ?? {};
    return {
      serial: ++this.serial,
      samples: this.samples.slice(-1),
      jobs: { running, pending },
      containers,
      nodes: {
        count: nodes.length,
        ready: nodes.length - troubled.length,
        troubled: troubled.slice(0, MOST_LISTED).map(({ name, state, reason }) => ({ name, state, reason })),
      },
      events: events.slice(0, MOST_LISTED),
    };
  }

  private noteChanges(nodes: NodeView[]): RecentEvent[] {
    const before = this.nodeStates;
    this.nodeStates = new Map(nodes.map(({ name, state }) => [name, state]));
    const changed = before ? nodes.filter(({ name, state }) => before.get(name) !== state) : [];
    const events = changed.map(({ name, state }) => ({
      at: Date.now(),
      node: name,
      text: before?.has(name) ? `is ${state}` : "has joined",
    }));
    this.nodeEvents = [...events, ...this.nodeEvents].slice(0, MOST_LISTED);
    return this.nodeEvents;
  }
}
