import { Subscriptions } from "../../src/runtime/embedded/subscriptions.ts";
import type { Bus, JournalRecord, Journals, Pending } from "../../src/runtime/ports.ts";
import type { Random } from "../../src/simulator/clock/random.ts";
import type { VirtualClock } from "../../src/simulator/clock/virtual-clock.ts";
import type { SimulatedProcess } from "./process.ts";

/** How badly the bus and the journals behave. The first four are chances. */
export interface FaultRates {
  drop: number;
  repeat: number;
  /** Of a frame or a write arriving seconds late, behind later ones. */
  straggle: number;
  /** Of a journal call failing, before or after it took effect. */
  journalFailure: number;
  longestDelayMs: number;
}

export const NO_FAULTS: FaultRates = { drop: 0, repeat: 0, straggle: 0, journalFailure: 0, longestDelayMs: 0 };

/** The bus and the journals, as each simulated process reaches them. */
export class Network {
  faultRates = NO_FAULTS;
  /** While above 0, nothing reaches the bus or the journals. */
  outages = 0;
  /** While above 0, every append fails. */
  fullDisks = 0;
  readonly journals = new Map<string, { last: number; records: JournalRecord[] }>();
  private readonly clock: VirtualClock;
  private readonly random: Random;
  private readonly subscriptions = new Subscriptions<
    (bytes: Uint8Array, subject: string, sender: SimulatedProcess) => void
  >();

  constructor(clock: VirtualClock, random: Random) {
    this.clock = clock;
    this.random = random;
  }

  busFor(process: SimulatedProcess): Bus {
    return {
      publish: (subject, bytes) => {
        if (process.isolated || this.outages > 0) return;
        for (const deliver of this.subscriptions.matching(subject)) {
          const copies = this.random.chance(this.faultRates.drop)
            ? 0
            : this.random.chance(this.faultRates.repeat)
              ? 2
              : 1;
          for (let copy = 0; copy < copies; copy++)
            this.clock.after(this.delayMs(), () => deliver(bytes, subject, process));
        }
      },
      subscribe: (pattern, deliver) => {
        const cancel = this.subscriptions.add(pattern, (bytes, subject, sender) => {
          const isUnheard =
            sender !== process && (sender.estranged || process.estranged) && subject.endsWith(".beacons");
          if (!process.isolated && !isUnheard) process.run(() => deliver(bytes, subject));
        });
        process.onKill(cancel);
        return cancel;
      },
    };
  }

  journalsFor(process: SimulatedProcess): Journals {
    return {
      last: (name) => this.call(process, () => this.journal(name).last),
      append: (name, bytes, expectedLast) =>
        this.call(process, () => this.append(name, bytes, expectedLast), this.fullDisks > 0),
      read: (name, from, limit) =>
        this.call(process, () => {
          const { records } = this.journal(name);
          const start = Math.max(0, from - (records[0]?.sequence ?? from));
          return records.slice(start, start + limit);
        }),
      trim: (name, before) =>
        this.call(process, () => {
          const journal = this.journal(name);
          journal.records = journal.records.filter(({ sequence }) => sequence >= before);
        }),
    };
  }

  append(name: string, bytes: Uint8Array, expectedLast: number | undefined): number | undefined {
    const journal = this.journal(name);
    if (expectedLast !== undefined && expectedLast !== journal.last) return undefined;
    journal.records.push({ sequence: ++journal.last, bytes: new Uint8Array(bytes) });
    return journal.last;
  }

  journal(name: string): { last: number; records: JournalRecord[] } {
    const journal = this.journals.get(name) ?? { last: 0, records: [] };
    this.journals.set(name, journal);
    return journal;
  }

  /** A call that fails may still take effect, even after its caller has heard of the failure. */
  private call<T>(process: SimulatedProcess, operation: () => T, refused = false): Pending<T> {
    return {
      // biome-ignore lint/suspicious/noThenProperty: it stands in for a promise on the virtual clock
      then: (done, failed) => {
        const unreachable = process.isolated || this.outages > 0 || refused;
        if (unreachable || this.random.chance(this.faultRates.journalFailure)) {
          if (!unreachable && this.random.chance(0.5)) this.clock.after(this.delayMs() * 20, operation);
          process.after(this.random.between(1, 500), () => failed(new Error("timed out")));
          return;
        }
        this.clock.after(this.delayMs(), () => {
          const result = operation();
          process.after(this.delayMs(), () => done(result));
        });
      },
    };
  }

  private delayMs(): number {
    const { straggle, longestDelayMs } = this.faultRates;
    if (this.random.chance(straggle)) return this.random.between(500, 6000);
    return longestDelayMs === 0 ? 0 : this.random.between(0, longestDelayMs);
  }
}
