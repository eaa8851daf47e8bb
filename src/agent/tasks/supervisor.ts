import { type ChildProcess, spawn } from "node:child_process";
import { closeSync, constants, openSync, writeFileSync } from "node:fs";
import type { Socket } from "node:net";
import { messageOf } from "../../model/errors.ts";
import type { ContainerId } from "../../model/ids.ts";
import { birthOf, signal } from "../../runtime/processes.ts";
import type { Cgroup } from "../isolation/cgroup.ts";
import type { ProcessSet } from "../isolation/process-set.ts";
import { SUPERVISOR_VARIABLE } from "../isolation/process-table.ts";
import type { ProcessTracker } from "../isolation/process-tracker.ts";
import type { SupervisorRecord } from "./records.ts";

const CANNOT_ENTER = 3;
const CANNOT_RUN = 4;
/** With its name, the file in which a supervisor finds the launch script of its next task. */
export const SCRIPT_PREFIX = "launch.";

/**
 * It enters its cgroup once, so each task is born inside, and closes the files that it has inherited. For each id that
 * it reads it runs its launch script, which forks that container's task into a process group of its own, and adds to
 * the container's record how the task ended. When the agent dies it finishes the task that it has, and exits.
 */
const SCRIPT = `
__heddle_script=./${SCRIPT_PREFIX}$${SUPERVISOR_VARIABLE}
for __heddle_procs; do echo 0 >"$__heddle_procs" || exit ${CANNOT_ENTER}; done
for __heddle_file in /dev/fd/*; do
  __heddle_file=\${__heddle_file##*/}
  [[ $__heddle_file == [0-3*] ]] || eval "exec $__heddle_file>&-"
done
while read -r -u 3 __heddle_id; do
  __heddle_pid=
  set -m
  . "$__heddle_script"
  set +m
  [[ $__heddle_pid ]] || exit ${CANNOT_RUN}
  exec 4>>"$__heddle_id"
  echo "{\\"pid\\":$__heddle_pid}" >&4
  wait "$__heddle_pid"
  __heddle_code=$?
  echo "{\\"exitCode\\":$__heddle_code}" >&4
  exec 4>&-
  echo "$__heddle_code" >&3
done
`;

export interface SupervisorEvents {
  exited(exitCode: number): void;
  /** `fault` is given if the supervisor could never have started a task. */
  died(fault?: string): void;
}

/** A small shell that runs one task after another. Forking the agent, or moving a process to a cgroup, costs far more. */
export class Supervisor {
  readonly record: SupervisorRecord;
  readonly processSet: ProcessSet;
  /** Settles when its process has exited. */
  readonly gone: Promise<void>;
  /** The variables that it exports. A script sets only those that differ. */
  readonly environment = new Map<string, string>();
  /** What its process set had used when its last task ended. */
  cpuSeconds = 0;
  isAlive = true;
  private readonly scriptPath: string;
  private readonly shell: ChildProcess;
  private readonly socket: Socket | undefined;
  private events: SupervisorEvents | undefined;

  constructor(name: string, directory: string, within: Cgroup | ProcessTracker) {
    const group = "procsPaths" in within ? within : undefined;
    const bash = ["bash", "--noprofile", "--norc", "-c", SCRIPT, "heddle-supervisor", ...(group?.procsPaths ?? [])];
    // Its own session and an empty environment: no signal for the agent, and no secret of the agent's, reaches a task.
    this.shell = spawn("/usr/bin/env", ["-i", `${SUPERVISOR_VARIABLE}=${name}`, ...bash], {
      cwd: directory,
      env: {},
      detached: true,
      stdio: ["ignore", "ignore", "ignore", "pipe"],
    });
    this.scriptPath = `${directory}/${SCRIPT_PREFIX}${name}`;
    const pid = this.shell.pid ?? 0;
    this.record = { name, pid, birth: birthOf(pid), group: group?.paths };
    this.processSet = "procsPaths" in within ? Object.assign(within, { supervisor: pid }) : within.track(pid, name);
    this.socket = this.shell.stdio?.[3] as Socket | undefined;
    this.socket?.on("error", () => {}).on("data", (line) => this.take()?.exited(Number.parseInt(String(line), 10)));
    this.gone = new Promise((resolve) => {
      const die = (fault?: string): void => {
        this.isAlive = false;
        this.take()?.died(fault);
        resolve();
      };
      this.shell.on("error", (error) => die(`its node could not start a supervisor: ${messageOf(error)}`));
      this.shell.on("exit", (code) => die(FAULTS.get(code)));
    });
  }

  /**
   * A file, since bash reads a socket a byte at a time. It is overwritten in place, since ext4 flushes a file that was
   * truncated; `return` keeps the shell from the tail of a longer script.
   */
  load(script: string): void {
    const file = openSync(this.scriptPath, constants.O_WRONLY | constants.O_CREAT, 0o600);
    try {
      writeFileSync(file, `${script}return\n`);
    } finally {
      closeSync(file);
    }
  }

  /** Runs the script that was loaded last. */
  run(id: ContainerId, events: SupervisorEvents): void {
    this.events = events;
    this.socket?.write(`${id}\n`);
  }

  /** A task of the agent's own user can suspend it, and it would then never report an end. */
  resume(): void {
    if (this.isAlive && this.record.pid > 0) signal(this.record.pid, "SIGCONT");
  }

  /** It exits once it has no task. */
  dismiss(): void {
    this.events = undefined;
    this.socket?.destroy();
    this.resume();
  }

  private take(): SupervisorEvents | undefined {
    const { events } = this;
    this.events = undefined;
    return events;
  }
}

const FAULTS = new Map<number | null, string>([
  [126, "its node cannot run bash"],
  [127, "its node has no bash in /bin or /usr/bin"],
  [254, "its node could not start another process"],
  [CANNOT_RUN, "its node could not run its launch script"],
  [CANNOT_ENTER, "its node could not move it into its cgroup; --no-cgroups on the agent does without"],
]);
