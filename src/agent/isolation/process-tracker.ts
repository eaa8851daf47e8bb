/**
 * Follows a task's processes on a machine without cgroups.
 *
 * Each scan lists the machine's processes, and assigns each new one to a task: by its session or parent, or else by the
 * supervisor's name in its environment. The assignment stays when the process later leaves its session or loses its
 * parent. A process is known by its pid and its start time, so a reused pid is not taken for it.
 */
import type { ProcessSet } from "./process-set.ts";
import { type ProcessFacts, type ProcessSource, processes } from "./process-table.ts";

/** Without cgroups: sorts the machine's processes into trees. Each process is looked at once, when it is new. */
export class ProcessTracker {
  readonly source: ProcessSource;
  private readonly trees = new Set<ProcessTree>();
  /** Null for a process of no task. */
  private owners = new Map<number, ProcessTree | null>();

  constructor(source = processes) {
    this.source = source;
  }

  track(supervisor: number, mark: string): ProcessTree {
    const tree = new ProcessTree(this.source, supervisor, mark, () => this.trees.delete(tree));
    this.trees.add(tree);
    return tree;
  }

  /** Brings every tree's members up to date. */
  scan(): void {
    if (this.trees.size === 0) return;
    const earlier = this.owners;
    const owners = new Map<number, ProcessTree | null>();
    const ownerOf = (pid: number): ProcessTree | null => {
      const known = owners.has(pid) ? owners.get(pid) : earlier.get(pid);
      owners.set(pid, known ?? null);
      const facts = known === undefined && pid > 1 ? this.source.facts(pid) : undefined;
      if (!facts) return known ?? null;
      const owner = this.find((tree) => tree.isRootOf(facts)) ?? ownerOf(facts.parent) ?? this.marked(pid);
      owner?.add(pid, facts.birth);
      owners.set(pid, owner);
      return owner;
    };
    for (const pid of this.source.pids()) ownerOf(pid);
    this.owners = owners;
  }

  private marked(pid: number): ProcessTree | null {
    const mark = this.source.mark(pid);
    return (mark && this.find((tree) => tree.mark === mark)) || null;
  }

  private find(matches: (tree: ProcessTree) => boolean): ProcessTree | undefined {
    for (const tree of this.trees) if (matches(tree)) return tree;
    return undefined;
  }
}

/** It limits nothing by itself: the agent measures it, and kills it when it is over. */
export class ProcessTree implements ProcessSet {
  readonly mark: string;
  /** The task's process group, for systems that tell no session. */
  group: number | undefined;
  /** The sessions of the task's steps, which do not descend from its supervisor. */
  stepSessions: ReadonlySet<number> | undefined;
  private readonly source: ProcessSource;
  private readonly supervisor: number;
  private readonly untrack: () => void;
  private readonly births = new Map<number, string>();

  constructor(source: ProcessSource, supervisor: number, mark: string, untrack: () => void) {
    this.source = source;
    this.supervisor = supervisor;
    this.mark = mark;
    this.untrack = untrack;
  }

  isRootOf({ parent, group, session }: ProcessFacts): boolean {
    if (this.stepSessions?.has(session)) return true;
    return this.supervisor > 1 && (session === this.supervisor || parent === this.supervisor || group === this.group);
  }

  add(pid: number, birth: string): void {
    if (pid !== this.supervisor) this.births.set(pid, birth);
  }

  members(): number[] {
    for (const [pid, birth] of this.births) if (this.source.facts(pid)?.birth !== birth) this.births.delete(pid);
    return [...this.births.keys()];
  }

  residentBytes(): number {
    const members = this.members();
    return members.reduce((sum, pid) => sum + this.source.memory(pid, members.length > 1).residentBytes, 0);
  }

  cpuSeconds(): number {
    const pids = [this.supervisor, ...this.births.keys()];
    return pids.reduce((sum, pid) => sum + (this.source.facts(pid)?.cpuSeconds ?? 0), 0);
  }

  peakBytes(): undefined {
    return undefined;
  }

  ranOutOfMemory(): boolean {
    return false;
  }

  isFresh(): boolean {
    return true;
  }

  limit(): void {}

  async remove(): Promise<void> {
    this.untrack();
  }
}
