// What is written for every container is a flat msgpack array of cells, without its fields' names: maps cost several
// times as much to encode, and leave several times the garbage. A reader takes the cells in the writer's order.
import { pack } from "./codec.ts";

/** Any other number in its place refers to an earlier value, counting from 1. */
const FIRST_MENTION = 0;

export class CellWriter {
  private readonly cells: unknown[] = [];
  private mentions: Map<unknown, number> | undefined;

  put(value: unknown): void {
    this.cells.push(value ?? null);
  }

  /** For what many containers have in common. It is written once, and read as one object that nobody may change. */
  share<T>(value: T, write?: (cells: CellWriter, value: T) => void): void {
    this.mentions ??= new Map();
    const mention = this.mentions.get(value);
    this.cells.push(mention ?? FIRST_MENTION);
    if (mention !== undefined) return;
    if (write) write(this, value);
    else this.put(value);
    this.mentions.set(value, this.mentions.size + 1);
  }

  /** One cell for all fields but those that have their own, so that a new field needs no change in a writer. */
  putOthers<T extends object>(value: T, own: readonly (keyof T)[]): void {
    let others: Partial<T> | undefined;
    let at = 0;
    for (const name in value) {
      // Most objects have their fields in the order of the list.
      if (name === own[at++] || value[name] === undefined || own.includes(name)) continue;
      others ??= {};
      others[name] = value[name];
    }
    this.put(others);
  }

  pack(): Uint8Array {
    return pack(this.cells);
  }
}

export class CellReader {
  private readonly cells: unknown[];
  private readonly shared: unknown[] = [];
  private at = 0;

  constructor(cells: unknown[]) {
    this.cells = cells;
  }

  get hasMore(): boolean {
    return this.at < this.cells.length;
  }

  take<T>(): T {
    if (!this.hasMore) throw new Error("cells are missing");
    return (this.cells[this.at++] ?? undefined) as T;
  }

  takeShared<T>(read?: (cells: CellReader) => T): T {
    const mention = this.take<number>();
    if (mention !== FIRST_MENTION) return this.shared[mention - 1] as T;
    const value = read ? read(this) : this.take<T>();
    this.shared.push(value);
    return value;
  }

  withOthers<T extends object>(value: T): T {
    const others = this.take<object | undefined>();
    return others === undefined ? value : Object.assign(value, others);
  }
}
