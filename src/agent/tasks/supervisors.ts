import { randomBytes } from "node:crypto";
import { messageOf } from "../../model/errors.ts";
import { NodeFault } from "../host/node-fault.ts";
import { namesIn, removeFile } from "../host/system.ts";
import type { Isolation } from "../isolation/isolation.ts";
import type { Limits } from "../isolation/process-set.ts";
import { ProcessTracker } from "../isolation/process-tracker.ts";
import { SCRIPT_PREFIX, Supervisor } from "./supervisor.ts";

const IDLE_MS = 5000;
const MOST_IDLE = 256;
/** The kind of a supervisor that takes no further task. */
const STRANDED = "stranded";

/** Lends out supervisors. One is used again, cgroup and all, by the next task of the same user and limits. */
export class Supervisors {
  readonly tracker = new ProcessTracker();
  private readonly directory: string;
  private readonly isolation: Isolation;
  private readonly retired: (name: string) => void;
  private readonly kinds = new Map<Supervisor, string>();
  /** The longest idle first. */
  private idle: { supervisor: Supervisor; since: number }[] = [];
  private readonly removals = new Set<Promise<void>>();
  private timer: NodeJS.Timeout | undefined;

  constructor(directory: string, isolation: Isolation, retired: (name: string) => void) {
    this.directory = directory;
    this.isolation = isolation;
    this.retired = retired;
  }

  has(name: string): boolean {
    return [...this.kinds.keys()].some(({ record }) => record.name === name);
  }

  borrow(user: string, limits: Limits): Supervisor {
    const kind = JSON.stringify([user, limits]);
    const at = this.idle.findLastIndex(({ supervisor }) => supervisor.isAlive && this.kinds.get(supervisor) === kind);
    const waiting = at < 0 ? undefined : this.idle.splice(at, 1)[0]?.supervisor;
    if (waiting) return waiting;
    const supervisor = this.create(limits);
    this.kinds.set(supervisor, kind);
    return supervisor;
  }

  giveBack(supervisor: Supervisor, isReusable: boolean): void {
    if (isReusable && this.kinds.get(supervisor) !== STRANDED && this.idle.length < MOST_IDLE) {
      this.idle.push({ supervisor, since: Date.now() });
      this.timer ??= setTimeout(() => this.retireIdle(IDLE_MS), IDLE_MS);
    } else this.retire(supervisor);
  }

  /** Their working directory has been removed, so none of them could find another task's script. */
  replaceAll(): void {
    this.retireIdle(Number.NEGATIVE_INFINITY);
    for (const supervisor of this.kinds.keys()) this.kinds.set(supervisor, STRANDED);
  }

  /** For a process set whose supervisor is on its way out. */
  remove(name: string, removal: Promise<void>): void {
    this.retired(name);
    removeFile(`${this.directory}/${SCRIPT_PREFIX}${name}`);
    this.removals.add(removal);
    void removal.then(() => this.removals.delete(removal));
  }

  /** Removes the launch scripts of the supervisors that were idle when an earlier agent died. */
  sweep(adopted: ReadonlySet<string>): void {
    for (const file of namesIn(this.directory).filter((name) => name.startsWith(SCRIPT_PREFIX))) {
      const name = file.slice(SCRIPT_PREFIX.length);
      if (!adopted.has(name) && !this.has(name)) removeFile(`${this.directory}/${file}`);
    }
  }

  /** Those that have a task finish it, and leave their groups to the next agent. */
  async close(): Promise<void> {
    this.retireIdle(Number.NEGATIVE_INFINITY);
    for (const supervisor of this.kinds.keys()) supervisor.dismiss();
    await Promise.race([Promise.all(this.removals), new Promise((resolve) => setTimeout(resolve, IDLE_MS).unref())]);
  }

  private create(limits: Limits): Supervisor {
    const name = `${this.isolation.tag}${randomBytes(6).toString("hex")}`;
    try {
      return new Supervisor(name, this.directory, this.isolation.parent?.create(name, limits) ?? this.tracker);
    } catch (error) {
      throw new NodeFault(messageOf(error));
    }
  }

  private retireIdle(idleMs: number): void {
    clearTimeout(this.timer);
    const limit = Date.now() - idleMs;
    for (const { supervisor, since } of this.idle) if (since <= limit) this.retire(supervisor);
    this.idle = this.idle.filter(({ since }) => since > limit);
    this.timer = this.idle.length > 0 ? setTimeout(() => this.retireIdle(IDLE_MS), IDLE_MS / 5) : undefined;
  }

  private retire(supervisor: Supervisor): void {
    this.kinds.delete(supervisor);
    supervisor.dismiss();
    this.remove(
      supervisor.record.name,
      supervisor.gone.then(() => supervisor.processSet.remove()),
    );
  }
}
