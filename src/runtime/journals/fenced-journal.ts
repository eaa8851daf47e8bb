import { messageOf } from "../../model/errors.ts";
import type { World } from "../ports.ts";

const RETRY_MS = 250;

/** Appends to one journal, one record at a time, for as long as nobody else does. */
export class FencedJournal {
  /** The sequence that the next append expects to follow. */
  last: number;
  /** Why the append in flight keeps failing, if it does. */
  trouble: string | undefined;
  private readonly world: World;
  private readonly name: string;
  private readonly fenced: () => void;
  private closed = false;

  constructor(world: World, name: string, last: number, fenced: () => void) {
    this.world = world;
    this.name = name;
    this.last = last;
    this.fenced = fenced;
  }

  /** Tries until the record is stored or another writer's is. No other writer may produce the same bytes. */
  append(bytes: Uint8Array, stored: () => void): void {
    if (this.closed) return;
    this.world.journals.append(this.name, bytes, this.last).then(
      (sequence) => (sequence === undefined ? this.verify(bytes, stored) : this.advance(stored)),
      (error) => this.retry(error, bytes, stored),
    );
  }

  close(): void {
    this.closed = true;
  }

  private advance(stored: () => void): void {
    if (this.closed) return;
    if (this.trouble) this.world.log.info({ journal: this.name }, "the journal takes writes again");
    this.trouble = undefined;
    this.last++;
    stored();
  }

  private retry(error: unknown, bytes: Uint8Array, stored: () => void): void {
    if (this.closed) return;
    if (!this.trouble) this.world.log.warn({ journal: this.name, cause: messageOf(error) }, "a journal write failed");
    this.trouble = messageOf(error);
    this.world.clock.after(RETRY_MS, () => this.verify(bytes, stored));
  }

  /** A write that timed out may have been stored, and then it is our own record that refuses the repeat. */
  private verify(bytes: Uint8Array, stored: () => void): void {
    if (this.closed) return;
    this.world.journals.read(this.name, this.last + 1, 1).then(
      ([record]) => {
        if (!record) this.world.clock.after(RETRY_MS, () => this.append(bytes, stored));
        else if (record.sequence === this.last + 1 && Buffer.compare(record.bytes, bytes) === 0) this.advance(stored);
        else if (!this.closed) this.fenced();
      },
      (error) => this.retry(error, bytes, stored),
    );
  }
}
