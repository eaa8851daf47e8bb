/**
 * The steps that run in one task, as far as the task must know them: it is not over before they are, and when memory
 * runs out they go first, so that a careless look inside does not cost a long run.
 *
 * The kernel is told to kill a step's processes before any other. It only counts its kills, so one kill that comes while
 * there is a step is put down to the step. If the task itself needs the memory, another follows and ends the task.
 */
import { writeFileSync } from "node:fs";
import { signal } from "../../runtime/processes.ts";
import { attempt } from "../host/system.ts";
import type { ProcessSet } from "../isolation/process-set.ts";
import { processes } from "../isolation/process-table.ts";
import { ProcessTree } from "../isolation/process-tracker.ts";
import type { Records, TaskRecord } from "./records.ts";

const KILL_FIRST = "1000";

export class TaskSteps {
  /** Those that this agent has spawned and not yet seen exit. Each leads a session, and may not be in the cgroup yet. */
  readonly pids = new Set<number>();
  killedForMemoryAt = 0;
  private readonly record: TaskRecord;
  private readonly records: Records;
  private readonly processSet: ProcessSet;

  constructor(record: TaskRecord, records: Records, processSet: ProcessSet) {
    this.record = record;
    this.records = records;
    this.processSet = processSet;
  }

  add(pid: number): void {
    this.pids.add(pid);
    if (this.processSet instanceof ProcessTree) this.processSet.stepSessions = this.pids;
    attempt(() => writeFileSync(`/proc/${pid}/oom_score_adj`, KILL_FIRST));
  }

  remove(pid: number): void {
    this.takeBlameForKill();
    this.pids.delete(pid);
  }

  /** Call it before asking whether the kernel has killed one of the task's own processes. */
  takeBlameForKill(): void {
    const { processSet, record } = this;
    const known = record.stepMemoryKills ?? 0;
    if (this.pids.size === 0 || !processSet.ranOutOfMemory(known) || processSet.ranOutOfMemory(known + 1)) return;
    this.records.amend(record, { stepMemoryKills: known + 1 });
    this.killedForMemoryAt = Date.now();
  }

  /** For a task that is over a limit which no kernel enforces. Returns whether there was a step to kill. */
  killForMemory(): boolean {
    const isInStep = (pid: number): boolean => this.pids.has(processes.facts(pid)?.session ?? 0);
    const victims = this.pids.size > 0 ? this.processSet.members().filter(isInStep) : [];
    for (const pid of victims) signal(pid, "SIGKILL");
    if (victims.length > 0) this.killedForMemoryAt = Date.now();
    return victims.length > 0;
  }
}
