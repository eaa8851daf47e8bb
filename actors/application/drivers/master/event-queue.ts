import type { ContainerView } from "../../../../src/protocol/jobs.ts";
import type { MasterEvent, MasterRecord, QueuedEvent } from "../../../../src/protocol/masters.ts";
import type { Parts } from "../../state/parts.ts";

const PREFIX = "event/";
const MOST_UNASKED = 16;
const MOST_IN_A_REPLY = 1000;

/**
 * The events that a master has yet to acknowledge. Its record is saved whole at every change, so it holds only the first
 * few, and those that a reply has carried. The others queue under keys of their own, and are numbered when they move
 * into the record. So the record alone is always a consistent state, which is all that a manager of the first release reads.
 */
export class EventQueue {
  private readonly parts: Parts;
  private readonly record: MasterRecord;
  private readonly areContainersKept: boolean;
  /** By serial, oldest first. */
  private readonly queued: Map<number, QueuedEvent>;
  private lastSerial: number;

  constructor(parts: Parts, record: MasterRecord, areContainersKept: boolean) {
    this.parts = parts;
    this.record = record;
    this.areContainersKept = areContainersKept;
    const saved = parts.under<QueuedEvent>(PREFIX).map(([serial, event]) => [Number(serial), event] as const);
    this.queued = new Map(saved.sort(([a], [b]) => a - b));
    this.lastSerial = saved.at(-1)?.[0] ?? 0;
    this.dropOutdated();
  }

  all(): Omit<MasterEvent, "sequence">[] {
    return [...this.record.unheard, ...this.queued.values()];
  }

  hasNews(heard: number): boolean {
    return this.queued.size > 0 || (this.record.unheard.at(-1)?.sequence ?? 0) > heard;
  }

  add(kind: MasterEvent["kind"], container: ContainerView): void {
    const event = { kind, container, attempt: this.record.attempt };
    if (this.queued.size === 0 && this.record.unheard.length < MOST_UNASKED) this.number(event);
    else {
      this.queued.set(++this.lastSerial, event);
      this.parts.save(PREFIX + this.lastSerial, event);
    }
  }

  /** Fills the record for a reply. Returns whether that changed it. */
  advance(): boolean {
    const before = this.queued.size;
    for (const [serial, event] of this.queued) {
      if (this.record.unheard.length >= MOST_IN_A_REPLY) break;
      this.number(event);
      this.erase(serial);
    }
    return this.queued.size < before;
  }

  /** Call it once the record names the next attempt. That one hears only of kept containers that have ended. */
  handOver(): void {
    const { record } = this;
    const ends = record.unheard.filter((event) => this.outlivesAttempt(event));
    record.unheard = ends.map((event, at) => ({ ...event, sequence: at + 1 }));
    record.sequence = ends.length;
    this.dropOutdated();
  }

  private outlivesAttempt({ kind, container }: Omit<MasterEvent, "sequence">): boolean {
    return this.areContainersKept && kind === "ended" && !container.unlaunched;
  }

  private dropOutdated(): void {
    for (const [serial, event] of this.queued) {
      if (event.attempt !== this.record.attempt && !this.outlivesAttempt(event)) this.erase(serial);
    }
  }

  private number({ kind, container }: QueuedEvent): void {
    this.record.unheard.push({ sequence: ++this.record.sequence, kind, container });
  }

  private erase(serial: number): void {
    this.queued.delete(serial);
    this.parts.erase(PREFIX + serial);
  }
}
