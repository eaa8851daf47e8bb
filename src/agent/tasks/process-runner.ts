import { existsSync, mkdirSync } from "node:fs";
import type { ContainerId } from "../../model/ids.ts";
import type { Allocation, Launch, Stop } from "../../protocol/container.ts";
import type { Request, Result } from "../../protocol/messages.ts";
import type { LiveUse } from "../../protocol/nodes.ts";
import type { Cancel } from "../../runtime/ports.ts";
import { birthOf } from "../../runtime/processes.ts";
import { systemClock } from "../../runtime/system-clock.ts";
import type { Directories } from "../directories.ts";
import { freePorts } from "../free-ports.ts";
import type { GatewayLink } from "../gateway-link.ts";
import type { Gpus } from "../hardware/gpus.ts";
import type { NumaPlacer, NumaShare } from "../hardware/numa.ts";
import { Cgroup } from "../isolation/cgroup.ts";
import type { Limits } from "../isolation/enclosure.ts";
import type { Isolation } from "../isolation/isolation.ts";
import { processes } from "../isolation/process-table.ts";
import { LogKeeper } from "../log-keeper.ts";
import { Logs, settleLogs } from "../logs.ts";
import { Readiness } from "../readiness.ts";
import type { Adopted, Runner, RunnerEvents } from "../runner.ts";
import { Scratch } from "../scratch.ts";
import type { Settings } from "../settings.ts";
import type { StateDirectory } from "../state-directory.ts";
import { attempt } from "../system.ts";
import { enforceTimeLimit } from "../time-limit.ts";
import { type Blame, type EarlyEnd, endOfFailure, returnedFor, review } from "./failed-start.ts";
import { launchScript } from "./launch-script.ts";
import { feedInput } from "./piped-input.ts";
import { type Preparation, Preparer } from "./preparation.ts";
import { Records, type TaskRecord } from "./records.ts";
import { Supervisors } from "./supervisors.ts";
import { Task } from "./task.ts";
import { TaskWatch } from "./task-watch.ts";

export interface RunnerParts {
  settings: Settings;
  state: StateDirectory;
  directories: Directories;
  host: string;
  isolation: Isolation;
  gpus: Gpus;
  numa: NumaPlacer;
  gateway: GatewayLink;
  measured(uses: ReadonlyMap<ContainerId, LiveUse>): void;
}

/** Runs containers as processes that outlive the agent. */
export class ProcessRunner implements Runner {
  readonly logs: Logs;
  readonly scratch: Scratch;
  readonly readiness: Readiness;
  readonly freePorts = freePorts;
  private readonly parts: RunnerParts;
  private readonly records: Records;
  private readonly supervisors: Supervisors;
  private readonly preparer: Preparer;
  private readonly keeper: LogKeeper;
  private readonly watch: TaskWatch;
  private readonly preparing = new Map<ContainerId, Preparation>();
  private events: RunnerEvents | undefined;
  private hasSwept = false;

  constructor(parts: RunnerParts) {
    const { settings, state, directories, isolation, gateway } = parts;
    this.parts = parts;
    this.logs = new Logs(directories, settings);
    this.readiness = new Readiness({
      settings,
      stateDirectory: state.path,
      directories,
      isolation,
      restoreState: () => this.restoreState(),
      freeSpace: () => this.preparer.inputs.trim(),
      tryFetcher: (limits, timeoutMs) => this.preparer.tryFetcher(limits, timeoutMs),
    });
    const { badDisks } = this.readiness;
    this.scratch = new Scratch(directories);
    this.scratch.avoided = badDisks;
    this.records = new Records(state.path);
    this.keeper = new LogKeeper(this.logs, gateway, settings.keptLogMiB);
    this.supervisors = new Supervisors(this.records.directory, isolation, (name) => this.logs.closeStreams(name));
    this.preparer = new Preparer({ ...parts, secret: state.secret, badDisks, inUse: () => this.cachedInUse() });
    this.watch = new TaskWatch(
      {
        rulesOf: ({ record }) => ({
          hardMiB: isolation.hardLimitMiB(record.allocation),
          virtualRatio: settings.virtualMemoryRatio,
        }),
        announce: (task) => this.announce(task),
        finish: (task) => this.finish(task),
        measured: (uses) => {
          if (settings.memoryCheck) this.events?.measured(uses);
          parts.measured(uses);
        },
      },
      this.supervisors.forest,
      this.records,
    );
  }

  /** How many containers still have processes. */
  get running(): number {
    return this.watch.tasks.size;
  }

  attach(events: RunnerEvents): Adopted[] {
    this.events = events;
    return this.records.all().map((record) => {
      const { allocation, startedAt, assigned, end, timeLimit, lastSignal } = record;
      if (end) this.keeper.keep(allocation.job, allocation.id);
      else this.adopt(record);
      const status = {
        kind: "status",
        allocation,
        startedAt,
        ...assigned,
        paused: record.paused || undefined,
        end,
      } as const;
      return { status, timeLimit, lastSignal, stopping: record.stop !== undefined };
    });
  }

  start(allocation: Allocation, launch: Launch): void {
    const { id, resources } = allocation;
    const gpus = this.parts.gpus.take(id, resources.gpu ?? 0)?.map((gpu) => gpu.id);
    const preparation: Preparation = { allocation, launch, work: "", gpus: gpus ?? [], cached: [] };
    this.preparing.set(id, preparation);
    const fault = gpus ? this.readiness.checkBeforeStart() : "a GPU has failed";
    try {
      if (fault) this.abandon(preparation, returnedFor(`its node cannot start it: ${fault}`));
      else if (this.preparer.isNeeded(launch))
        this.prepare(preparation).catch((error) => this.fail(preparation, error));
      else this.launch(Object.assign(preparation, { work: this.scratch.create() }));
    } catch (error) {
      this.fail(preparation, error);
    }
  }

  stop(id: ContainerId, stop: Stop): void {
    const preparation = this.preparing.get(id);
    if (preparation) this.abandon(preparation, { reason: stop.reason, message: stop.message });
    this.change(id, (task) => task.stop(stop));
  }

  signal(id: ContainerId, name: string, lastSignal?: number): void {
    this.change(id, (task) => {
      if (lastSignal !== undefined) this.records.amend(task.record, { lastSignal });
      task.signal(name, lastSignal === undefined);
    });
  }

  resize(allocation: Allocation): void {
    Object.assign(this.preparing.get(allocation.id) ?? {}, { allocation });
    this.change(allocation.id, (task) => {
      const { numa, limits } = this.place(allocation, task.record.assigned.gpus ?? []);
      this.records.amend(task.record, { allocation, numa: numa ?? [] });
      // If it uses more than its new limit the kernel may refuse, and the next sample kills it.
      attempt(() => task.enclosure.limit(limits));
    });
  }

  pause(id: ContainerId, paused: boolean): void {
    Object.assign(this.preparing.get(id) ?? {}, { paused });
    this.change(id, (task) => this.records.amend(task.record, { paused }));
  }

  /** Its record stays until its logs are kept, so that a crash in between loses nothing. */
  forget(id: ContainerId): void {
    this.keeper.whenKept(id, () => this.records.remove(id));
  }

  async feed(request: Request<"stdin.write">): Promise<Result<"stdin.write">> {
    const task = this.watch.tasks.get(request.container);
    if (!task) return { taken: request.offset, closed: !this.preparing.has(request.container) };
    this.supervisors.forest.look();
    return feedInput(task, this.records.path(request.container, ".stdin"), request);
  }

  /** Removes old logs, and what a crash has left. */
  async sweep(): Promise<void> {
    const records = this.runningRecords();
    if (records.length === 0 && this.preparing.size === 0) this.parts.isolation.parent?.sweep();
    this.preparer.shortPaths.sweep();
    const closingLogs = this.hasSwept ? undefined : this.logs.closeToOthers();
    this.hasSwept = true;
    await Promise.all([
      closingLogs,
      this.preparer.inputs.sweep(records),
      this.scratch.sweep(new Set(records.map(({ work }) => work))),
    ]);
    await this.logs.sweep((name) => this.supervisors.has(name));
  }

  /** Leaves the tasks running. */
  async close(): Promise<void> {
    const preparations = [...this.preparing.values()];
    this.events = undefined;
    if (this.running === 0) this.preparer.shortPaths.remove();
    this.watch.close();
    this.scratch.dropSpares();
    for (const preparation of preparations) this.abandon(preparation, { reason: "returned" });
    await Promise.all([this.supervisors.close(), ...preparations.map(({ fetcher }) => fetcher?.close())]);
  }

  private runningRecords(): TaskRecord[] {
    return Array.from(this.watch.tasks.values(), ({ record }) => record);
  }

  /** After its directory was emptied, writes down again what the next agent needs to adopt the running tasks. */
  private restoreState(): void {
    this.parts.state.restore();
    if (existsSync(this.records.directory)) return;
    mkdirSync(this.records.directory, { mode: 0o700 });
    this.supervisors.replaceAll();
    this.supervisors.forest.look();
    for (const task of this.watch.tasks.values()) {
      this.records.amend(task.record, { ...task.record, pid: task.record.pid ?? mainProcessOf(task) });
    }
  }

  private cachedInUse(): Set<string> {
    return new Set([...this.preparing.values(), ...this.runningRecords()].flatMap(({ cached = [] }) => cached));
  }

  private change(id: ContainerId, change: (task: Task) => void): void {
    const task = this.watch.tasks.get(id);
    if (!task) return;
    task.isOrdinary = false;
    change(task);
    this.watch.attend(task);
  }

  private async prepare(preparation: Preparation): Promise<void> {
    const { id } = preparation.allocation;
    const abort = new AbortController();
    Object.assign(preparation, { abort, work: this.scratch.create() });
    const cancelTimeLimit = preparation.launch.files?.length ? this.startClock(preparation) : undefined;
    try {
      await this.preparer.prepare(preparation, this.records.path(id, ".stdin"), abort.signal);
    } finally {
      cancelTimeLimit?.();
      preparation.abort = undefined;
      if (abort.signal.aborted) this.discard(preparation);
    }
    if (!abort.signal.aborted) this.launch(preparation);
  }

  /** Once the task has a process, the reconciler takes over its time limit, and counts from the same moment. */
  private startClock(preparation: Preparation): Cancel | undefined {
    const { timeLimit } = preparation.launch;
    preparation.startedAt = Date.now();
    if (!timeLimit) return undefined;
    return enforceTimeLimit(systemClock, preparation.startedAt, timeLimit, {
      signal() {},
      stop: ({ reason, message }) =>
        this.abandon(preparation, { reason, message: `${message} while its inputs were fetched and unpacked` }),
    });
  }

  private place(allocation: Allocation, held: string[]): { numa?: NumaShare[]; limits: Limits } {
    const { isolation, gpus, numa: placer } = this.parts;
    const near = gpus.devices.flatMap(({ id, numaNode }) => (held.includes(id) ? (numaNode ?? []) : []));
    const numa = placer.place(allocation.id, allocation.resources, near);
    const limits = {
      ...isolation.limitsOf(allocation),
      cpuset: placer.cpusetOf(numa),
      deniedGpus: gpus.deniedTo(held),
    };
    return { numa, limits };
  }

  private launch(preparation: Preparation): void {
    const { allocation, launch, work, gpus, cached, account, ports, paused } = preparation;
    const { id, job } = allocation;
    const { numa, limits } = this.place(allocation, gpus);
    const supervisor = this.supervisors.borrow(launch.user, limits);
    try {
      const logs = launch.logDirectory
        ? this.logs.openDirectory(job, id, account)
        : this.logs.openStreams(job, id, supervisor.record.name, account);
      const assigned = { host: this.parts.host, ports, gpus: gpus.length > 0 ? gpus : undefined };
      const origin = {
        supervisor: supervisor.record,
        // Lowered by what its fetcher has used, which so counts as the task's.
        earlierCpuSeconds: supervisor.cpuSeconds - (preparation.fetcher?.use?.cpuSeconds ?? 0),
        startedAt: preparation.startedAt ?? Date.now(),
      };
      const record = { allocation, ...origin, work, logs, assigned, numa, cached, timeLimit: launch.timeLimit };
      const places = {
        id,
        logs,
        work,
        account,
        errorFile: this.records.path(id, ".error"),
        exported: supervisor.environment,
      };
      this.records.create(record, launchScript(this.preparer.complete(preparation, logs), places));
      const task = new Task(record, this.records, supervisor.enclosure, supervisor);
      task.hasExtras = account !== undefined || launch.stdin === "piped";
      this.preparing.delete(id);
      this.track(task);
      supervisor.run(id, {
        exited: (exitCode) => {
          task.exit = { reason: "exited", exitCode, at: Date.now() };
          this.watch.attend(task);
        },
        died: (message) => {
          if (message) task.exit = { reason: "returned", message, at: Date.now() };
          this.watch.inspect(task);
        },
      });
      if (paused) this.pause(id, true);
    } catch (error) {
      this.supervisors.giveBack(supervisor, false);
      throw error;
    }
  }

  private adopt(record: TaskRecord): void {
    const { allocation, supervisor, assigned, numa, exitCode } = record;
    // After a reboot the pids and the groups are other processes'.
    const isThisBoot = allocation.incarnation === this.parts.state.incarnation;
    const enclosure =
      supervisor.group && isThisBoot
        ? new Cgroup(supervisor.group, supervisor.pid)
        : this.supervisors.forest.plant(isThisBoot && !isReused(supervisor) ? supervisor.pid : 0, supervisor.name);
    const task = new Task(record, this.records, enclosure);
    if (!isThisBoot && exitCode === undefined)
      task.exit = { reason: "lost", message: "its node was restarted", at: Date.now() };
    task.isAnnounced = true;
    this.parts.gpus.hold(allocation.id, assigned.gpus ?? []);
    if (numa) this.parts.numa.hold(allocation.id, numa);
    this.track(task);
    this.watch.inspect(task);
  }

  private track(task: Task): void {
    const { allocation, logs } = task.record;
    this.logs.track(allocation.job, allocation.id, logs);
    this.watch.add(task);
  }

  private announce(task: Task): void {
    const { allocation, startedAt, assigned } = task.record;
    if (!task.isAnnounced) this.events?.started(allocation.id, startedAt, assigned);
    task.isAnnounced = true;
  }

  private finish(task: Task): void {
    const { record, supervisor, enclosure, exit } = task;
    const { id, job } = record.allocation;
    if (!exit) return;
    const logBytes = settleLogs(record.logs, this.parts.directories.mode);
    const end = { ...task.conclude(exit, this.parts.isolation.hardLimitMiB(record.allocation)), logBytes };
    // Only its node gives back a task that already had a supervisor.
    if (end.reason === "returned") end.nodeFault = true;
    // On record before the supervisor is lent again, since its log files and its group then speak of another task.
    this.records.amend(record, { end });
    this.logs.untrack(id);
    const isPlain = end.reason === "exited" && task.isOrdinary;
    if (supervisor) this.supervisors.giveBack(supervisor, isPlain && enclosure.isFresh());
    else this.supervisors.remove(record.supervisor.name, enclosure.remove());
    if (!isPlain || !supervisor || task.hasExtras) this.records.removeExtras(id);
    if (logBytes.stdout + logBytes.stderr > 0 || !record.logs.endPrefix) this.keeper.keep(job, id);
    this.scratch.release(record.work, supervisor !== undefined && !task.hasExtras);
    if (record.cached?.length) {
      this.preparer.inputs.trim();
      // Only an adopted task can have used the legacy cache.
      if (!supervisor) void this.preparer.inputs.retireLegacy(this.runningRecords());
    }
    this.release(id);
    if (end.nodeFault) {
      void review(end, "suspected", record.allocation, this.readiness).then((reviewed) => {
        this.records.amend(record, { end: reviewed });
        this.events?.ended(id, reviewed);
      });
      return;
    }
    this.readiness.hasRun(job);
    this.announce(task);
    this.events?.ended(id, end);
  }

  private fail(preparation: Preparation, error: unknown): void {
    const { end, blame } = endOfFailure(error, preparation.allocation);
    this.abandon(preparation, end, blame);
  }

  /** Ends a container that never had a process of its own, once its fetcher is gone. */
  private abandon(preparation: Preparation, early: EarlyEnd, blame?: Blame): void {
    const { allocation, fetcher, startedAt } = preparation;
    if (!this.preparing.delete(allocation.id)) return;
    if (preparation.abort) preparation.abort.abort();
    else this.discard(preparation);
    this.release(allocation.id);
    setImmediate(async () => {
      await fetcher?.close();
      const end = blame ? await review(early, blame, allocation, this.readiness) : early;
      // So that the time that it has spent on its inputs counts as its use.
      const hasUsedNode = startedAt !== undefined && end.reason !== "returned";
      if (hasUsedNode) this.events?.started(allocation.id, startedAt, { host: this.parts.host });
      const logBytes = { stdout: 0, stderr: 0 };
      this.events?.ended(allocation.id, { ...end, at: Date.now(), logBytes, use: fetcher?.use });
    });
  }

  private discard({ allocation, work, cached }: Preparation): void {
    this.records.removeExtras(allocation.id);
    if (work) this.scratch.release(work);
    if (cached.length > 0) this.preparer.inputs.trim();
  }

  private release(id: ContainerId): void {
    this.parts.gpus.release(id);
    this.parts.numa.release(id);
  }
}

/** Its supervisor's youngest child. An older one only holds a piped input open. */
function mainProcessOf({ enclosure, record }: Task): number | undefined {
  const children = enclosure.members().filter((pid) => processes.facts(pid)?.parent === record.supervisor.pid);
  return children.length > 0 ? Math.max(...children) : undefined;
}

function isReused({ pid, birth }: TaskRecord["supervisor"]): boolean {
  return (birthOf(pid) ?? birth) !== birth;
}
