import { appendFileSync, existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { ContainerId } from "../../model/ids.ts";
import type { Allocation, ContainerEnd, Stop, TimeLimit } from "../../protocol/container.ts";
import { readIfPresent } from "../../runtime/processes.ts";
import type { NumaShare } from "../devices/numa.ts";
import { attempt, namesIn, removeFile } from "../host/system.ts";
import type { GroupPaths } from "../isolation/hierarchy.ts";
import { parseStartReport, type StartReport } from "../launch/start-report.ts";
import type { LogPlace } from "../logs/logs.ts";
import type { Assigned } from "../reconciler/runner.ts";

export interface SupervisorRecord {
  name: string;
  pid: number;
  birth?: string;
  group?: GroupPaths;
}

/** All that the next agent needs to take a container back. */
export interface TaskRecord {
  allocation: Allocation;
  startedAt: number;
  supervisor: SupervisorRecord;
  /** What its process set had used before it. */
  earlierCpuSeconds: number;
  work: string;
  logs: LogPlace;
  assigned: Assigned;
  numa?: NumaShare[];
  cached?: string[];
  timeLimit?: TimeLimit;
  lastSignal?: number;
  paused?: boolean;
  /** Written before the first signal. */
  stop?: Stop & { killAt: number };
  end?: ContainerEnd;
  /** The supervisor writes the rest. `pid` is also the id of the task's process group. */
  pid?: number;
  /** The process that keeps a piped input open. */
  holder?: number;
  exitCode?: number;
}

/**
 * One file for each container, by which it outlives the agent. The file is created exclusively and handed to one
 * supervisor once, so a container starts at most once. It is the script that the supervisor runs, and each line that
 * starts with "#" is JSON that adds to its record. Beside it, `<id>.error` holds its start report,
 * and `<id>.stdin` is the pipe of a piped input.
 */
export class Records {
  readonly directory: string;

  constructor(stateDirectory: string) {
    this.directory = join(stateDirectory, "containers");
    // The scripts hold the users' environments.
    mkdirSync(this.directory, { recursive: true, mode: 0o700 });
  }

  create(record: TaskRecord, script: string): void {
    writeFileSync(this.path(record.allocation.id), `#${JSON.stringify(record)}\n${script}`, { flag: "wx" });
  }

  /** A full disk must not keep a task from being stopped or reported, so a failure is passed over. */
  amend(record: TaskRecord, change: Partial<TaskRecord>): void {
    Object.assign(record, change);
    attempt(() => appendFileSync(this.path(record.allocation.id), `#${JSON.stringify(change)}\n`));
  }

  read(id: ContainerId): Partial<TaskRecord> {
    const record = {};
    for (const line of (readIfPresent(this.path(id)) ?? "").split("\n")) {
      if (line.startsWith("#")) attempt(() => Object.assign(record, JSON.parse(line.slice(1))));
    }
    return record;
  }

  /** In the order of their starts. */
  all(): TaskRecord[] {
    const ids = new Set(namesIn(this.directory).map((name) => Number.parseInt(name, 10)));
    const records = [...ids].filter(Number.isSafeInteger).flatMap((id) => {
      const record = this.read(id);
      if (record.supervisor) return [record as TaskRecord];
      // A torn script was never handed to a supervisor.
      this.remove(id);
      this.removeExtras(id);
      return [];
    });
    return records.sort((a, b) => a.startedAt - b.startedAt || a.allocation.id - b.allocation.id);
  }

  readStartReport(id: ContainerId): StartReport {
    const path = this.path(id, ".error");
    // Most tasks have none, and asking is far cheaper than failing to open it.
    return existsSync(path) ? parseStartReport(readIfPresent(path) ?? "") : {};
  }

  remove(id: ContainerId): void {
    removeFile(this.path(id));
  }

  removeExtras(id: ContainerId): void {
    for (const suffix of [".error", ".stdin"]) removeFile(this.path(id, suffix));
  }

  path(id: ContainerId, suffix = ""): string {
    return `${this.directory}/${id}${suffix}`;
  }
}
