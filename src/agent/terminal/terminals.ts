/**
 * The terminals of a node's tasks. As a hook it starts a holder (holder.ts) for a task that asks for one, and tells it
 * when the task is gone. In between it passes clients' streams to the holder, and stops a task whose client has vanished.
 */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, existsSync, mkdirSync, openSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { formatDuration } from "../../model/duration.ts";
import { codeOf, HeddleError, invariant, messageOf } from "../../model/errors.ts";
import type { ContainerId } from "../../model/ids.ts";
import type { Launch, Stop } from "../../protocol/container.ts";
import type { FromTerminal, ToTerminal } from "../../protocol/terminal.ts";
import { signal } from "../../runtime/processes.ts";
import { relay } from "../../runtime/streams/relay.ts";
import type { Stream } from "../../runtime/streams/stream.ts";
import type { HookContext, PreparedTask, PreparingTask, TaskHook } from "../hooks/task-hook.ts";
import { NodeFault } from "../host/node-fault.ts";
import { removeFile } from "../host/system.ts";
import { SETSID } from "../launch/launch-script.ts";
import type { CompletedLaunch } from "../launch/node-environment.ts";
import type { HolderSetup, ToHolder } from "./holder.ts";
import { idleShells } from "./idle-shells.ts";
import { streamOverSocket } from "./socket-stream.ts";

const HOLDER_MAIN = fileURLToPath(new URL("./holder-main.js", import.meta.url));
const NO_HOLDER = new Set<unknown>(["ENOENT", "ECONNREFUSED"]);
const CHECK_MS = 250;
/** For a task whose client has vanished, between SIGTERM and SIGKILL. */
const GRACE_MS = 10_000;

interface TerminalState {
  path: string;
  timeoutMs: number;
}

interface Attendance {
  timeoutMs: number;
  clients: number;
  /** When a client last left, or else when this agent took the terminal up. */
  since: number;
}

/** The part of the runner that is needed here. */
export interface TerminalTasks {
  stop(id: ContainerId, stop: Stop): void;
  task(id: ContainerId): { record: { stop?: Stop } } | undefined;
  processesOf(id: ContainerId): number[];
}

export class Terminals implements TaskHook<TerminalState> {
  readonly name = "terminal";
  /** It has the holders' sockets. */
  private readonly directory: string;
  private readonly tasks: () => TerminalTasks;
  private readonly open = new Map<ContainerId, Attendance>();
  private timer: NodeJS.Timeout | undefined;

  constructor(stateDirectory: string, tasks: () => TerminalTasks) {
    this.directory = join(stateDirectory, "terminals");
    this.tasks = tasks;
  }

  appliesTo({ terminal }: Launch): boolean {
    return terminal !== undefined;
  }

  async prepare({ allocation, launch, account }: PreparingTask, context: HookContext<TerminalState>): Promise<void> {
    const spec = launch.terminal;
    invariant(spec, "the launch asks for a terminal");
    if (!existsSync(SETSID)) throw new NodeFault(`a terminal needs ${SETSID} on its node; install util-linux`);
    const setup = { socket: socketName(allocation.id), spec, owner: account && { uid: account.uid } };
    const path = await this.startHolder(setup, context.signal).catch((error) => {
      throw new NodeFault(`its node could not open a terminal: ${messageOf(error)}`);
    });
    context.remember({ path, timeoutMs: spec.timeoutMs });
    this.watch(allocation.id, spec.timeoutMs);
  }

  wrap(launch: CompletedLaunch, { state }: PreparedTask<TerminalState>): CompletedLaunch {
    return { ...launch, terminalPath: state?.path };
  }

  recover({ allocation, state }: PreparedTask<TerminalState>): void {
    if (state) this.watch(allocation.id, state.timeoutMs);
  }

  async complete({ allocation: { id }, state }: PreparedTask<TerminalState>): Promise<void> {
    this.open.delete(id);
    if (this.open.size === 0) this.close();
    const holder = state && (await this.connect<ToHolder>(id));
    if (holder) {
      void holder.send({ kind: "finish" });
      holder.close();
    } else {
      // A holder that no task has used exits when its socket is gone.
      removeFile(join(this.directory, socketName(id)));
    }
  }

  /** Serves a client's stream. The gateway has checked that the client may attach. */
  async serve(id: ContainerId, client: Stream<ToTerminal, FromTerminal>): Promise<void> {
    const holder = await this.connect<ToTerminal>(id);
    if (!holder) throw new HeddleError("not-found", `container ${id} has no terminal; heddle exec --pty gives it one`);
    const attendance = this.open.get(id);
    if (attendance) attendance.clients++;
    await relay(client, holder);
    if (!attendance) return;
    attendance.clients--;
    attendance.since = performance.now();
  }

  /** The holders go on. */
  close(): void {
    clearInterval(this.timer);
    this.timer = undefined;
  }

  private watch(id: ContainerId, timeoutMs: number): void {
    this.open.set(id, { timeoutMs, clients: 0, since: performance.now() });
    this.timer ??= setInterval(() => this.check(), CHECK_MS).unref();
  }

  private check(): void {
    const tasks = this.tasks();
    for (const [id, { timeoutMs, clients, since }] of this.open) {
      if (tasks.task(id)?.record.stop) {
        for (const pid of idleShells(tasks.processesOf(id))) signal(pid, "SIGHUP");
      } else if (clients === 0 && performance.now() - since >= timeoutMs) {
        const message = `no client was attached to its terminal for ${formatDuration(timeoutMs, 2)}`;
        tasks.stop(id, { reason: "expired", graceMs: GRACE_MS, message });
      }
    }
  }

  /** Returns the terminal's path. */
  private async startHolder(setup: HolderSetup, signal: AbortSignal): Promise<string> {
    mkdirSync(this.directory, { recursive: true, mode: 0o700 });
    const holder = spawn(process.execPath, ["--max-semi-space-size=1", HOLDER_MAIN, JSON.stringify(setup)], {
      cwd: this.directory,
      env: { PATH: process.env.PATH },
      detached: true,
      stdio: ["ignore", "pipe", "pipe"],
    });
    const failed = Promise.all([text(holder.stderr), once(holder, "exit")]).then(([complaint, [code, killer]]) => {
      throw new Error(complaint.trim().split("\n")[0] || `its holder ended with ${code ?? killer}`);
    });
    try {
      const [line] = await Promise.race([once(holder.stdout, "data", { signal }), failed]);
      return String(line).trim();
    } catch (error) {
      holder.kill("SIGKILL");
      throw error;
    } finally {
      holder.stdout.destroy();
      holder.stderr.destroy();
      holder.unref();
    }
  }

  /** Undefined if the container has no holder. */
  private async connect<Out extends ToHolder>(id: ContainerId): Promise<Stream<FromTerminal, Out> | undefined> {
    let directory: number | undefined;
    try {
      // By way of a descriptor, since a socket's path may have only 107 bytes.
      directory = openSync(this.directory, "r");
      const socket = connect(`/proc/self/fd/${directory}/${socketName(id)}`);
      await once(socket, "connect");
      return streamOverSocket(socket);
    } catch (error) {
      if (NO_HOLDER.has(codeOf(error))) return undefined;
      throw error;
    } finally {
      if (directory !== undefined) closeSync(directory);
    }
  }
}

function socketName(id: ContainerId): string {
  return `${id}.sock`;
}
