import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync, renameSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { HeddleError } from "../../model/errors.ts";
import { FORMAT_VERSION } from "../../protocol/codec.ts";
import { bootId, readIfPresent, takeLock } from "../../runtime/processes.ts";
import type { AgentMemory } from "../reconciler/runner.ts";
import { refuseForeignState } from "./state-ownership.ts";

interface AgentFile {
  format: number;
  id: string;
  secret: string;
  epoch: number;
  joined?: AgentMemory["joined"];
}

const randomHex = (bytes: number): string => randomBytes(bytes).toString("hex");

/** An agent's directory, which only one agent may use at a time. */
export class StateDirectory implements AgentMemory {
  readonly path: string;
  /** Differs for another or a wiped directory, and for another boot: then no earlier container can be adopted. */
  readonly incarnation: string;
  private readonly file: string;
  private readonly saved: AgentFile;

  constructor(path: string) {
    this.path = resolve(path);
    this.file = join(this.path, "agent.json");
    this.claim();
    this.saved = this.read() ?? { format: FORMAT_VERSION, id: randomHex(6), secret: randomHex(16), epoch: 0 };
    this.incarnation = `${this.saved.id}-${bootId().slice(0, 8)}`;
  }

  /** Tells this agent's cgroups and directories from those of others on the machine. */
  get id(): string {
    return this.saved.id;
  }

  get secret(): string {
    return this.saved.secret;
  }

  get joined(): AgentMemory["joined"] {
    return this.saved.joined;
  }

  join(cluster: number, shardEpoch: number): void {
    if (shardEpoch === this.saved.joined?.shardEpoch) return;
    this.saved.joined = { cluster, shardEpoch };
    this.write();
  }

  /** Never below the time, so that an agent whose directory was wiped still outranks its earlier self. */
  nextEpoch(floor: number): number {
    this.saved.epoch = Math.max(this.saved.epoch + 1, floor + 1, Date.now());
    this.write();
    return this.saved.epoch;
  }

  /** Makes the directory again from memory, if it was emptied or removed under this agent. */
  restore(): void {
    if (existsSync(this.file)) return;
    this.claim();
    this.write();
  }

  private claim(): void {
    mkdirSync(this.path, { recursive: true, mode: 0o755 });
    refuseForeignState(this.path);
    const holder = takeLock(join(this.path, "lock"));
    if (holder === undefined) return;
    throw new HeddleError("conflict", `another agent (pid ${holder}) uses ${this.path}; give this one its own --name`);
  }

  private read(): AgentFile | undefined {
    const text = readIfPresent(this.file);
    if (text === undefined) return undefined;
    let saved: AgentFile;
    try {
      saved = JSON.parse(text);
    } catch {
      throw new HeddleError("invalid", `${this.file} is unreadable; remove it to join as a new incarnation`);
    }
    if (saved.format > FORMAT_VERSION) throw new HeddleError("invalid", `${this.file} is from a newer Heddle; upgrade`);
    return saved;
  }

  private write(): void {
    writeFileSync(`${this.file}.new`, JSON.stringify(this.saved), { flush: true, mode: 0o600 });
    renameSync(`${this.file}.new`, this.file);
  }
}
