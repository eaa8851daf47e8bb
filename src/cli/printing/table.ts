import { createRequire } from "node:module";
import { printable } from "../../deploy/io/notes.ts";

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

/** The terminal columns that `text` fills. The library is slow to load, and most tables are plain ASCII. */
function widthOf(text: string): number {
  if (/^[ -~]*$/.test(text)) return text.length;
  const { default: stringWidth }: typeof import("string-width") = createRequire(import.meta.url)("string-width");
  return stringWidth(text);
}

/** Aligns the columns. On a terminal, a first row in capitals is bold and states have colours. */
export function table(rows: (string | number)[][]): string {
  const texts = rows.map((row) => row.map((cell) => printable(String(cell))));
  // Nothing follows the last column, so it needs no width.
  const lastColumn = texts.reduce((last, row) => Math.max(last, row.length - 1), 0);
  const cells = texts.map((row) =>
    row.map((text, column) => ({ text, width: column < lastColumn ? widthOf(text) : 0 })),
  );
  const columnWidths: number[] = [];
  for (const row of cells) {
    for (const [column, { width }] of row.entries()) columnWidths[column] = Math.max(columnWidths[column] ?? 0, width);
  }
  const hasHeader = texts[0]?.every((text) => text === text.toUpperCase());
  const lines = cells.map((row, index) => {
    const padded = row.map(({ text, width }, column) => {
      const style = index === 0 && hasHeader ? BOLD : STATE_COLOURS.get(text);
      return paint(text, style) + " ".repeat((columnWidths[column] ?? 0) - width);
    });
    return padded.join("  ").trimEnd();
  });
  return lines.join("\n");
}
