// Whether this node can start tasks. Its disks are checked before a start and at every health check, and directories
// that have vanished are made again. When a start fails all the same, the error itself never marks the node, since a
// job may have caused it. The node instead repeats the steps of a start without any job, and is unhealthy if that
// fails too. It repeats this trial at every health check until it passes.
import { randomBytes } from "node:crypto";
import { chmodSync, lstatSync, statSync } from "node:fs";
import { join } from "node:path";
import { codeOf, messageOf } from "../../model/errors.ts";
import type { JobId } from "../../model/ids.ts";
import { runAsUser, switchesUsers } from "../host/accounts.ts";
import { cacheDirectoryOn, type Directories } from "../host/directories.ts";
import { checkDisk } from "../host/disks.ts";
import type { Settings } from "../host/settings.ts";
import { attempt, runCommand } from "../host/system.ts";
import type { Cgroup } from "../isolation/cgroup.ts";
import type { Isolation } from "../isolation/isolation.ts";
import type { Limits } from "../isolation/process-set.ts";

/** A run of short tasks shares one look at the disks. */
const DISK_LOOK_MS = 100;
const TRIAL_MS = 15_000;
const CANNOT_ENTER = 3;
const TRIAL_SCRIPT = `for file; do echo 0 >"$file" || exit ${CANNOT_ENTER}; done; (:) || exit`;
/** Failures within `apartMs` count as one, since a passing fault hits many tasks at once. */
const UNEXPLAINED = { most: 3, apartMs: 1000, keepMs: 3_600_000 };

export interface ReadinessParts {
  settings: Settings;
  stateDirectory: string;
  directories: Directories;
  isolation: Isolation;
  /** Writes the agent's own files again, if they have vanished. */
  restoreState(): void;
  /** A work disk is full or failing. */
  freeSpace(): void;
  /** Starts the process that fetches inputs. Returns what went wrong, if anything did. */
  tryFetcher(limits: Limits, timeoutMs: number): Promise<string | undefined>;
}

export class Readiness {
  /** Work directories that are full or failing. */
  readonly badDisks = new Set<string>();
  warnings: string[] = [];
  /** Called whenever `fault` or `warnings` may have changed. */
  changed: (() => void) | undefined;
  private readonly parts: ReadinessParts;
  private readonly unexplained = new Map<JobId, { count: number; at: number }>();
  private diskFault: string | undefined;
  private startFault: string | undefined;
  private suspension: string | undefined;
  private suspensionTimer: NodeJS.Timeout | undefined;
  private lookedAt = Number.NEGATIVE_INFINITY;
  private trial: Promise<void> | undefined;

  constructor(parts: ReadinessParts) {
    this.parts = parts;
  }

  /** Why the node can start no task, if it cannot. */
  get fault(): string | undefined {
    return this.diskFault ?? this.startFault ?? this.suspension;
  }

  /** For a fault that no trial can find again, such as a failed prolog: the node starts no task for a time. */
  suspend(cause: string, ms: number): void {
    const set = (suspension: string | undefined): void => {
      this.suspension = suspension;
      this.changed?.();
    };
    clearTimeout(this.suspensionTimer);
    this.suspensionTimer = setTimeout(() => set(undefined), ms).unref();
    set(cause);
  }

  /** The same, just before a start. */
  checkBeforeStart(): string | undefined {
    if (performance.now() - this.lookedAt >= DISK_LOOK_MS)
      this.checkDisks(this.diskFault !== undefined || this.badDisks.size > 0);
    return this.fault;
  }

  /** The periodic health check. */
  async check(): Promise<void> {
    this.checkDisks(true);
    if (this.startFault !== undefined) await this.tryStarting();
  }

  /** After a start has failed: checks the disks, and tries a start without any job. */
  async recheck(): Promise<void> {
    this.checkDisks(true);
    if (this.fault === undefined) await this.tryStarting();
  }

  /**
   * A start has failed, seemingly through the node's fault. Returns whether to give the task back. A job that keeps
   * failing on a node that passes its checks is itself the cause, and would otherwise circle for ever.
   */
  async mayReturn(job: JobId): Promise<boolean> {
    await this.recheck();
    if (this.fault !== undefined) return true;
    const now = Date.now();
    for (const [other, { at }] of this.unexplained) if (now - at > UNEXPLAINED.keepMs) this.unexplained.delete(other);
    let failures = this.unexplained.get(job) ?? { count: 0, at: 0 };
    if (now - failures.at >= UNEXPLAINED.apartMs) failures = { count: failures.count + 1, at: now };
    this.unexplained.set(job, failures);
    return failures.count < UNEXPLAINED.most;
  }

  /** One of the job's tasks has run here. */
  hasRun(job: JobId): void {
    this.unexplained.delete(job);
  }

  /** One bad work disk is only avoided. The node is unhealthy when it has no good one, or nowhere to keep its records. */
  private checkDisks(tryWriting: boolean): void {
    const { settings, stateDirectory, directories } = this.parts;
    const { work, logs, mode } = directories;
    const check = (directory: string): string | undefined => checkDisk(directory, settings, { mode, tryWriting });
    const ofState = check(stateDirectory) ?? this.restoreState();
    const ofLogs = check(logs) ?? check(join(logs, "live"));
    // A cache that does not exist yet is made when it is needed.
    const checkCache = (cache: string): string | undefined =>
      tryWriting && lstatSync(cache, { throwIfNoEntry: false }) ? check(cache) : undefined;
    const ofWork = work.map((disk) => check(disk) ?? checkCache(cacheDirectoryOn(disk)));
    const faults = ofWork.filter((fault) => fault !== undefined);
    this.badDisks.clear();
    for (const [at, directory] of work.entries()) if (ofWork[at]) this.badDisks.add(directory);
    // As when an agent that ran all tasks as itself is started again to run them as their users.
    for (const directory of tryWriting ? [logs, join(logs, "live"), ...work, ...work.map(cacheDirectoryOn)] : []) {
      attempt(() => (statSync(directory).mode & 0o777) === mode || chmodSync(directory, mode));
    }
    const before = [this.diskFault, ...this.warnings].join();
    this.diskFault = ofState ?? ofLogs ?? (faults.length === work.length ? faults[0] : undefined);
    this.warnings = faults.length < work.length ? faults.map((fault) => `${fault}, and is not used`) : [];
    this.lookedAt = performance.now();
    if (faults.length > 0) this.parts.freeSpace();
    if ([this.diskFault, ...this.warnings].join() !== before) this.changed?.();
  }

  private restoreState(): string | undefined {
    try {
      this.parts.restoreState();
      return undefined;
    } catch (error) {
      return `${this.parts.stateDirectory} cannot be written (${codeOf(error) ?? messageOf(error)})`;
    }
  }

  private tryStarting(): Promise<void> {
    this.trial ??= this.findStartFault()
      .catch((error) => `it cannot start tasks: ${messageOf(error)}`)
      .then((fault) => {
        this.trial = undefined;
        this.startFault = fault;
        this.changed?.();
      });
    return this.trial;
  }

  private async findStartFault(): Promise<string | undefined> {
    const { settings, isolation } = this.parts;
    const limits = { softMiB: 0, cores: 1, processes: settings.processLimit };
    const group = isolation.parent?.create(`trial-${randomBytes(6).toString("hex")}`, limits);
    const ofShell = await tryShell(group).finally(() => group?.remove());
    if (ofShell !== undefined) return ofShell;
    const ofFetcher = await this.parts.tryFetcher(limits, TRIAL_MS);
    if (ofFetcher !== undefined) return `it cannot start the process that fetches inputs: ${ofFetcher}`;
    if (!switchesUsers(settings)) return undefined;
    const root = { name: "root", uid: 0, gid: 0, home: "/", shell: "/bin/sh" };
    const { failure } = await runCommand([...runAsUser(root), "getent", "passwd", "root"], TRIAL_MS);
    return failure && `it cannot run tasks as their users: setpriv with getent ${failure}`;
  }
}

/** Does what a supervisor does: it starts bash, enters a cgroup and forks. */
async function tryShell(group: Cgroup | undefined): Promise<string | undefined> {
  const bash = ["bash", "--noprofile", "--norc", "-c", TRIAL_SCRIPT, "heddle-trial", ...(group?.procsPaths ?? [])];
  const { failure } = await runCommand(["/usr/bin/env", "-i", ...bash], TRIAL_MS);
  if (failure?.startsWith("ended with 127")) return "it has no bash in /bin or /usr/bin";
  if (failure?.startsWith(`ended with ${CANNOT_ENTER}`)) {
    return "it cannot move tasks into their cgroups; --no-cgroups on the agent does without";
  }
  // bash keeps trying to fork for longer than the trial lasts.
  if (failure?.startsWith("did not finish")) return `it cannot start another process: a trial ${failure}`;
  return failure && `it cannot start tasks: bash ${failure}`;
}
