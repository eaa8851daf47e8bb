// A job chooses its inputs, so fetching one can block for ever, spin in a regular expression or fill memory. The agent
// therefore does none of it itself. A task whose input is not in the cache gets a fetcher: a process that runs as the
// task's user, in a cgroup with the task's limits, and that is killed when the task is stopped. A shell stands beside
// it and waits on a pipe from the agent. When that closes, even because the agent was killed, it kills the fetcher.
import { type ChildProcess, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { messageOf } from "../../model/errors.ts";
import type { MeasuredUse } from "../../protocol/container.ts";
import { signal } from "../../runtime/processes.ts";
import { CertainNodeFault, NodeFault } from "../host/node-fault.ts";
import { MIB } from "../host/settings.ts";
import type { Cgroup, ParentGroup } from "../isolation/cgroup.ts";
import type { Limits } from "../isolation/process-set.ts";
import type { FetcherCalls, FetcherSetup, FromFetcher, Piece } from "./fetcher-messages.ts";
import { Interrupted } from "./shared-work.ts";
import { OutOfSpace } from "./space.ts";

/** What Node.js itself needs, however small the task is. */
const LEAST = { memoryMiB: 128, processes: 256 };
/** A process that waits for a dead file server cannot die until the server answers. */
const EXIT_WAIT_MS = 5000;
const MAIN = fileURLToPath(new URL("./fetcher-main.js", import.meta.url));
const FAILURES = { input: Error, space: OutOfSpace, node: NodeFault, certainlyNode: CertainNodeFault };

/** Descriptor 3 is the fetcher's channel to the agent, and 4 is the pipe. The arguments are the cgroup's files. */
const SCRIPT = `
node=$1 heap=$2 main=$3
shift 3
for file; do echo 0 >"$file" || exit 1; done
"$node" --max-semi-space-size=1 --max-old-space-size="$heap" "$main" 4<&- &
exec 3>&-
read -r line <&4
kill -KILL $!
wait
kill -KILL 0
`;

export class OutOfMemory extends Interrupted {}

export interface FetcherParts {
  setup: FetcherSetup;
  limits: Limits;
  /** Undefined where there are no cgroups. Only the fetcher's heap is limited then. */
  parent: ParentGroup | undefined;
}

interface OpenCall {
  resolve(result: unknown): void;
  reject(error: unknown): void;
  pieceOf?(index: number): Promise<Piece>;
}

/** One task's fetcher. Its process starts with the first call, so a task whose inputs are cached has none. */
export class Fetcher {
  /** Known once it is closed, if it had a cgroup. */
  use: MeasuredUse | undefined;
  private readonly parts: FetcherParts;
  private readonly hardMiB: number | undefined;
  private group: Cgroup | undefined;
  private shell: ChildProcess | undefined;
  private exited: Promise<unknown> | undefined;
  private open: OpenCall | undefined;
  private ending: Error | undefined;
  private closing: Promise<void> | undefined;

  constructor(parts: FetcherParts) {
    this.parts = parts;
    this.hardMiB = parts.limits.hardMiB && Math.max(parts.limits.hardMiB, LEAST.memoryMiB);
  }

  async call<M extends "version" | "fill">(
    kind: M,
    request: FetcherCalls[M]["request"],
    pieceOf?: OpenCall["pieceOf"],
  ): Promise<FetcherCalls[M]["result"]> {
    if (!this.shell && !this.ending) await this.start();
    return (await this.send(kind, request, pieceOf)) as FetcherCalls[M]["result"];
  }

  /** Starts a fetcher without any job, and ends it. Returns what went wrong, if anything did. */
  async trial(timeoutMs: number): Promise<string | undefined> {
    const timer = setTimeout(() => this.end(new Error(`it did not answer in ${timeoutMs / 1000} s`)), timeoutMs);
    try {
      this.spawn();
      await this.send("setUp", this.parts.setup);
      return undefined;
    } catch (error) {
      return messageOf(error);
    } finally {
      clearTimeout(timer);
      await this.close();
    }
  }

  /** Kills its processes, and settles when they are gone. An open call is interrupted. */
  close(): Promise<void> {
    this.closing ??= this.stop();
    return this.closing;
  }

  private async start(): Promise<void> {
    try {
      this.spawn();
      await this.send("setUp", this.parts.setup);
    } catch (error) {
      if (this.closing || error instanceof OutOfMemory) throw error;
      throw new NodeFault(`its node could not start a process to fetch it: ${messageOf(error)}`);
    }
  }

  private spawn(): void {
    const { limits, parent } = this.parts;
    const processes = Math.max(limits.processes, LEAST.processes);
    const name = `fetcher-${randomBytes(6).toString("hex")}`;
    this.group = parent?.create(name, { ...limits, hardMiB: this.hardMiB, processes });
    const heapMiB = this.hardMiB ?? Math.max(limits.softMiB, LEAST.memoryMiB);
    const args = [process.execPath, String(heapMiB), MAIN, ...(this.group?.procsPaths ?? [])];
    const shell = spawn("/bin/sh", ["-c", SCRIPT, "heddle-fetcher", ...args], {
      cwd: "/",
      env: Object.fromEntries(Object.entries(process.env).filter(([variable]) => !variable.startsWith("HEDDLE_"))),
      detached: true,
      serialization: "advanced",
      stdio: ["ignore", "ignore", "ignore", "ipc", "pipe"],
    });
    this.shell = shell;
    this.exited = new Promise((resolve) => shell.on("exit", resolve).on("error", resolve));
    // If the shell was killed first, nobody else would end the rest.
    shell.on("exit", () => signal(-(shell.pid ?? 0), "SIGKILL"));
    shell.on("error", (error) => this.end(error));
    shell.on("disconnect", () => this.end(this.causeOfDeath()));
    shell.on("message", (message: FromFetcher) => this.receive(message));
  }

  private send(kind: keyof FetcherCalls, request: object, pieceOf?: OpenCall["pieceOf"]): Promise<unknown> {
    return new Promise((resolve, reject) => {
      if (this.ending) return reject(this.ending);
      this.open = { resolve, reject, pieceOf };
      // If it cannot be sent the process has died, which its disconnection tells.
      this.shell?.send?.({ kind, request }, () => {});
    });
  }

  private receive(message: FromFetcher): void {
    const { open } = this;
    if (message.kind === "done") open?.resolve(message.result);
    else if (message.kind === "failed") open?.reject(new FAILURES[message.cause](message.message));
    else
      open?.pieceOf?.(message.index).then((piece) => this.shell?.send({ kind: "piece", piece }, () => {}), open.reject);
  }

  private causeOfDeath(): Error {
    if (this.group?.ranOutOfMemory()) return new OutOfMemory("fetching it ran out of memory; ask for more");
    return new Interrupted("the process that fetched it was killed, or ran out of memory");
  }

  private end(cause: Error): void {
    this.ending ??= cause;
    this.open?.reject(this.ending);
  }

  private async stop(): Promise<void> {
    this.end(new Interrupted("its task was stopped"));
    this.shell?.stdio?.[4]?.destroy();
    if (this.exited) await Promise.race([this.exited, delay(EXIT_WAIT_MS, undefined, { ref: false })]);
    if (!this.group) return;
    const peakMemoryMiB = Math.ceil((this.group.peakBytes() ?? 0) / MIB);
    this.use = { peakMemoryMiB, cpuSeconds: Math.round(this.group.cpuSeconds() * 1000) / 1000 };
    await this.group.remove();
  }
}
