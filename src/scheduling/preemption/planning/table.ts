type Cells = Uint32Array | Float64Array;

/** Rows of numbers in one typed array, so that a copy for another thread is one block of memory. */
export class Table<T extends Cells> {
  cells: T;
  private readonly width: number;
  private readonly allocate: (length: number) => T;
  private readonly vacant: number[] = [];
  private rows = 0;

  constructor(kind: new (length: number) => T, columns: object) {
    this.width = Object.keys(columns).length;
    this.allocate = (length) => new kind(length);
    this.cells = this.allocate(64 * this.width);
  }

  /** Returns a row for the caller to fill. Its number does not change until it is removed. */
  add(): number {
    const row = this.vacant.pop() ?? this.rows;
    this.reach(row);
    return row;
  }

  /** Grows to hold this row, for a caller that numbers the rows itself. */
  reach(row: number): void {
    this.rows = Math.max(this.rows, row + 1);
    if (this.rows * this.width <= this.cells.length) return;
    const larger = this.allocate(this.rows * this.width * 2);
    larger.set(this.cells);
    this.cells = larger;
  }

  get(row: number, column: number): number {
    return this.cells[row * this.width + column] ?? 0;
  }

  set(row: number, column: number, value: number): void {
    this.cells[row * this.width + column] = value;
  }

  /** A vacant row is one whose first column is zero. */
  remove(row: number): void {
    this.set(row, 0, 0);
    this.vacant.push(row);
    if (this.vacant.length === this.rows) this.rows = this.vacant.length = 0;
  }

  copy(): T {
    return this.cells.slice(0, this.rows * this.width) as T;
  }
}

/** Visits the rows that are not vacant. `cell` reads a column of the row being visited. */
export function eachRow(
  cells: Cells,
  columns: object,
  visit: (cell: (column: number) => number, row: number) => void,
): void {
  const width = Object.keys(columns).length;
  let start = 0;
  const cell = (column: number): number => cells[start + column] ?? 0;
  for (; start < cells.length; start += width) if (cells[start] !== 0) visit(cell, start / width);
}
