/** Each unit with its milliseconds, the largest first. */
export const DURATION_UNITS: [string, number][] = [
  ["w", 604_800_000],
  ["d", 86_400_000],
  ["h", 3_600_000],
  ["m", 60_000],
  ["s", 1000],
  ["ms", 1],
];

/** The `parts` largest units, as in `1h30m`. With no limit on parts the text reads back exactly. */
export function formatDuration(ms: number, parts = Number.POSITIVE_INFINITY): string {
  let rest = Math.max(0, Math.round(ms));
  const written: string[] = [];
  for (const [unit, size] of DURATION_UNITS.slice(1)) {
    if (rest < size || written.length >= parts) continue;
    written.push(`${Math.floor(rest / size)}${unit}`);
    rest %= size;
  }
  return written.join("") || "0s";
}
