import type { UsageReport, UsageRow } from "../../api/usage.ts";
import { isInQueue } from "../../model/queue-names.ts";
import { addResources, type Resources } from "../../model/resources.ts";
import type { UsageGrouping, UsageQuery } from "../../protocol/usage-report.ts";

const HOUR_MS = 3_600_000;
const MIB_A_GIB = 1024;
/** A margin above the highest peak seen, since the next run may need a little more. */
const MEMORY_MARGIN = 1.25;
const MEMORY_STEP_MIB = 64;
/** A request is worth changing only if it could shrink by this much. */
const WORTHWHILE = 0.75;
/** Shorter runs measure start-up, not the work. */
const SHORTEST_MEASURE_MS = 1000;

/** A period in which one container had the same resources in the same queue. */
export interface Tenure {
  job: number;
  name: string;
  container: number;
  user: string;
  queue: string;
  resources: Resources;
  from: number;
  to: number;
  /** It was stopped, and its work had to be done again. */
  wasted: boolean;
  killedForMemory: boolean;
  use?: { peakMemoryMiB: number; cpuSeconds: number };
}

class Account {
  readonly jobs = new Set<number>();
  readonly resourceMs: Resources = { memory: 0, vcores: 0 };
  name = "";
  containers = 0;
  /** The tenures of a container that was resized or moved come one after another. */
  private lastContainer: number | undefined;
  wastedVcoreMs = 0;
  readonly measured = { vcoreMs: 0, cpuMs: 0, memoryMs: 0, peakMs: 0, peakMiB: 0, peakCores: 0, ms: 0 };
  readonly largest = { memory: 0, vcores: 0 };
  outgrownMiB = 0;

  add(tenure: Tenure, ms: number): void {
    const { resources, use } = tenure;
    const { memory = 0, vcores = 0 } = resources;
    this.jobs.add(tenure.job);
    this.name = tenure.name;
    if (tenure.container !== this.lastContainer) this.containers++;
    this.lastContainer = tenure.container;
    addResources(this.resourceMs, resources, ms);
    if (tenure.wasted) this.wastedVcoreMs += vcores * ms;
    if (tenure.killedForMemory) this.outgrownMiB = Math.max(this.outgrownMiB, memory);
    if (!use || ms === 0) return;
    const { measured, largest } = this;
    const wholeMs = tenure.to - tenure.from;
    const cores = (use.cpuSeconds * 1000) / wholeMs;
    measured.vcoreMs += vcores * ms;
    measured.cpuMs += cores * ms;
    measured.memoryMs += memory * ms;
    measured.peakMs += use.peakMemoryMiB * ms;
    measured.peakMiB = Math.max(measured.peakMiB, use.peakMemoryMiB);
    if (wholeMs < SHORTEST_MEASURE_MS) return;
    measured.ms += ms;
    measured.peakCores = Math.max(measured.peakCores, cores);
    largest.memory = Math.max(largest.memory, memory);
    largest.vcores = Math.max(largest.vcores, vcores);
  }

  row(key: string, by: UsageGrouping): UsageRow {
    const { vcoreMs, cpuMs, memoryMs, peakMs, peakMiB } = this.measured;
    const hours = Object.entries(this.resourceMs).map(([name, ms]) => [
      name,
      ms / HOUR_MS / (name === "memory" ? MIB_A_GIB : 1),
    ]);
    return {
      key,
      name: by === "job" ? this.name : undefined,
      jobs: this.jobs.size,
      containers: this.containers,
      hours: Object.fromEntries(hours),
      wastedVcoreHours: this.wastedVcoreMs / HOUR_MS,
      measured:
        memoryMs > 0
          ? {
              cpuHours: cpuMs / HOUR_MS,
              cpuEfficiency: vcoreMs && cpuMs / vcoreMs,
              peakMemoryMiB: peakMiB,
              memoryEfficiency: peakMs / memoryMs,
            }
          : undefined,
      suggestion: this.suggestion(),
    };
  }

  private suggestion(): Resources | undefined {
    const { largest, measured } = this;
    // A task that was killed for memory would have used more than the peak that was seen.
    if (this.outgrownMiB > 0 && this.outgrownMiB >= largest.memory) return { memory: 2 * this.outgrownMiB };
    if (measured.ms === 0) return undefined;
    const needed = Math.max(measured.peakMiB * MEMORY_MARGIN, 2 * this.outgrownMiB, 1);
    const memory = Math.ceil(needed / MEMORY_STEP_MIB) * MEMORY_STEP_MIB;
    const vcores = Math.max(1, Math.ceil(measured.peakCores - 0.1));
    const suggestion = {
      ...(memory <= largest.memory * WORTHWHILE && { memory }),
      ...((vcores <= largest.vcores * WORTHWHILE || vcores > largest.vcores) && { vcores }),
    };
    return Object.keys(suggestion).length > 0 ? suggestion : undefined;
  }
}

/** Sums tenures over a period. One that straddles an end of the period counts for its part inside. */
export class UsageTotals {
  private readonly query: UsageQuery;
  private readonly accounts = new Map<string, Account>();

  constructor(query: UsageQuery) {
    this.query = query;
  }

  add(tenure: Tenure): void {
    const { by, since, until, user = tenure.user, queue, job = tenure.job } = this.query;
    const ms = Math.min(tenure.to, until) - Math.max(tenure.from, since);
    if (ms < 0 || user !== tenure.user || job !== tenure.job) return;
    if (queue !== undefined && !isInQueue(tenure.queue, queue)) return;
    const key = String(tenure[by]);
    const account = this.accounts.get(key) ?? new Account();
    this.accounts.set(key, account);
    account.add(tenure, ms);
  }

  /** The heaviest first. */
  report(): UsageReport {
    const { by, since, until } = this.query;
    const rows = Array.from(this.accounts, ([key, account]) => account.row(key, by));
    return { by, since, until, rows: rows.sort((a, b) => (b.hours.vcores ?? 0) - (a.hours.vcores ?? 0)) };
  }
}
