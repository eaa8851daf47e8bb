import { type ChildProcess, spawn } from "node:child_process";
import { closeSync, fstatSync, mkdirSync, openSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { messageOf } from "../../model/errors.ts";
import type { Lifetime } from "../../runtime/lifetime.ts";
import { birthOf, bootId, readIfPresent, signal } from "../../runtime/processes.ts";
import { note } from "../io/notes.ts";
import { writePrivate } from "../io/private-files.ts";

const RESTART_DELAY_MS = 200;
const KILL_AFTER_MS = 8000;
/** A child that exits by itself this often in a row, each time soon after its start, will not get better. */
const MOST_QUICK_FAILURES = 5;
const QUICK_MS = 5000;

export interface ChildSpec {
  role: "nats" | "manager" | "gateway" | "agent";
  name: string;
  command: string;
  args: string[];
  env?: Record<string, string>;
}

interface Entry extends Pick<ChildSpec, "role" | "name"> {
  pid: number;
  /** Tells the process from a later one with its pid. */
  birth: string;
}

function stampOf(pid: number): string {
  return `${bootId()} ${birthOf(pid) ?? "gone"}`;
}

async function end(pid: number, isAlive: () => boolean): Promise<void> {
  const killAt = Date.now() + KILL_AFTER_MS;
  if (isAlive() && signal(pid, "SIGTERM")) signal(pid, "SIGCONT");
  while (isAlive()) {
    if (Date.now() > killAt) signal(pid, "SIGKILL");
    await delay(10);
  }
}

/** The line of a child's log that best says why it ended. */
function causeInLog(file: string, from: number): string {
  const lines = readFileSync(file).subarray(from).toString().split("\n").filter(Boolean);
  const telling = lines.findLast((line) => /^(heddle|nats-server): |\[FTL\]|^\w*Error\b/.test(line)) ?? lines.at(-1);
  return telling?.replace(/^heddle: |^.*\[FTL\] /, "").slice(0, 500) ?? "it wrote nothing";
}

/** Ends the children of a `heddle up --cluster` that was killed. Their tasks go on. */
export async function reapLeftovers(home: string): Promise<void> {
  const file = join(home, "processes.json");
  const entries: Entry[] = JSON.parse(readIfPresent(file) || "[]");
  await Promise.all(
    entries.map(({ pid, birth }) => end(pid, () => birthOf(pid) !== undefined && stampOf(pid) === birth)),
  );
  rmSync(file, { force: true });
}

/** The processes of `heddle up --cluster`. It keeps `processes.json` current, and restarts one that dies. */
export class Children {
  private readonly lifetime: Lifetime;
  private readonly file: string;
  private readonly logs: string;
  private readonly restart: boolean;
  private readonly running = new Map<ChildProcess, Entry>();

  constructor(lifetime: Lifetime, home: string, restart: boolean) {
    this.lifetime = lifetime;
    this.file = join(home, "processes.json");
    this.logs = join(home, "logs");
    this.restart = restart;
    mkdirSync(this.logs, { recursive: true });
    lifetime.onStop(() => this.stop());
  }

  start(spec: ChildSpec, quickFailures = 0): void {
    if (this.lifetime.stopping) return;
    const { role, name, command, args, env } = spec;
    const logFile = join(this.logs, `${name}.log`);
    const log = openSync(logFile, "a");
    const logStart = fstatSync(log).size;
    // In a group of its own, so that Ctrl-C reaches only us and the order of stopping is ours. The channel tells
    // Heddle's own processes when we die.
    const child = spawn(command, args, {
      env: { ...process.env, ...env },
      detached: true,
      stdio: ["ignore", log, log, role === "nats" ? "ignore" : "ipc"],
    });
    closeSync(log);
    child.on("error", (error) => this.lifetime.fail(`cannot start ${name}: ${error.message}`));
    if (child.pid === undefined) return;
    const startedAt = Date.now();
    this.running.set(child, { role, name, pid: child.pid, birth: stampOf(child.pid) });
    this.write();
    child.on("exit", (code, killedBy) => {
      this.running.delete(child);
      this.write();
      if (this.lifetime.stopping) return;
      const failures = code && (!this.lifetime.ready || Date.now() - startedAt < QUICK_MS) ? quickFailures + 1 : 0;
      const cause = code ? `: ${causeInLog(logFile, logStart)}` : "";
      if (failures >= (this.lifetime.ready ? MOST_QUICK_FAILURES : 1)) {
        this.lifetime.fail(
          `${name} ${this.lifetime.ready ? "keeps failing" : "did not start"}${cause} (see ${logFile})`,
        );
        return;
      }
      note(
        `${name} ended (${killedBy ?? `exit code ${code}`}${cause}; see ${logFile})${this.restart ? "; restarting it" : ""}`,
      );
      if (this.restart) setTimeout(() => this.start(spec, failures), RESTART_DELAY_MS);
    });
  }

  /** Kills a child that is stuck, so that it is started again. */
  renew(name: string): void {
    for (const [child, entry] of this.running) if (entry.name === name && this.restart) child.kill("SIGKILL");
  }

  private async stop(): Promise<void> {
    for (const isNats of [false, true]) {
      const group = [...this.running].filter(([, { role }]) => (role === "nats") === isNats);
      await Promise.all(group.map(([child, { pid }]) => end(pid, () => this.running.has(child))));
    }
  }

  private write(): void {
    try {
      writePrivate(this.file, JSON.stringify([...this.running.values()], null, 2));
    } catch (error) {
      // A full disk must not end the cluster.
      note(`cannot write ${this.file}: ${messageOf(error)}`);
    }
  }
}
