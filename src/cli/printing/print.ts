/** Prints JSON for programs, or else what `describe` makes of the value for people. */
export function report<T>(json: boolean | undefined, value: T, describe: (value: T) => string): void {
  console.log(json ? JSON.stringify(value, null, 2) : describe(value));
}

export function note(message: string): void {
  console.error(`heddle: ${printable(message)}`);
}

/** Users' text must not move the cursor or break a line on someone else's terminal. */
export function printable(text: string): string {
  return text.replace(/\p{Cc}/gu, (control) => `\\x${control.charCodeAt(0).toString(16).padStart(2, "0")}`);
}

const STATE_COLOURS = new Map([
  ["running", "36"],
  ["pending", "33"],
  ["silent", "33"],
  ["draining", "33"],
  ["succeeded", "32"],
  ["ready", "32"],
  ["failed", "31"],
  ["lost", "31"],
  ["unhealthy", "31"],
]);
const BOLD = "1";

function paint(text: string, style: string | undefined): string {
  const hasColour = process.stdout.isTTY && !process.env.NO_COLOR && process.env.TERM !== "dumb";
  return hasColour && style ? `\x1b[${style}m${text}\x1b[0m` : text;
}

/** Aligns the columns. On a terminal, a first row in capitals is bold and states have colours. */
export function table(rows: (string | number)[][]): string {
  const cells = rows.map((row) => row.map((cell) => printable(String(cell))));
  const widths: number[] = [];
  for (const row of cells) for (const [at, cell] of row.entries()) widths[at] = Math.max(widths[at] ?? 0, cell.length);
  const hasHeader = cells[0]?.every((cell) => cell === cell.toUpperCase());
  const line = (row: string[], index: number): string =>
    row
      .map(
        (cell, at) =>
          paint(cell, index === 0 && hasHeader ? BOLD : STATE_COLOURS.get(cell)) +
          " ".repeat((widths[at] ?? 0) - cell.length),
      )
      .join("  ")
      .trimEnd();
  return cells.map(line).join("\n");
}
