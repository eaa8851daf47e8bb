import { DURATION_UNITS } from "../../model/duration.ts";
import { HeddleError } from "../../model/errors.ts";

const LONGEST_LIMIT_MS = 100 * 365 * 86_400_000;

/** Reads `500ms`, `90s`, `1h30m`, `1:30:00` or `30:00` (minutes and seconds). A bare number is seconds. */
export function parseDurationMs(written: string | number): number {
  const text = String(written).trim().toLowerCase();
  if (/^\d+(\.\d+)?$/.test(text)) return Math.round(Number(text) * 1000);
  if (/^\d+(:[0-5]?\d){1,2}$/.test(text)) {
    return text.split(":").reduce((seconds, part) => seconds * 60 + Number(part), 0) * 1000;
  }
  if (!/^(\d+(\.\d+)?(ms|[wdhms]) ?)+$/.test(text)) {
    throw new HeddleError("invalid", `"${written}" is not a duration; write it like 500ms, 90s, 2h or 1:30:00`);
  }
  const msPer = new Map(DURATION_UNITS);
  let total = 0;
  for (const [, amount, unit] of text.matchAll(/([\d.]+)(ms|[wdhms])/g)) {
    total += Number(amount) * (msPer.get(unit ?? "") ?? 0);
  }
  return Math.round(total);
}

/** A duration that bounds something, so it cannot be nothing. */
export function parseLimitMs(written: string | number): number {
  return parseInRange(written, ", or no limit");
}

/** The new time limit of a job that has been submitted. */
export function parseChangedTimeLimitMs(written: string | number): number {
  return parseInRange(written, ": a time limit can be changed, but not removed");
}

function parseInRange(written: string | number, advice: string): number {
  const ms = parseDurationMs(written);
  if (ms > 0 && ms <= LONGEST_LIMIT_MS) return ms;
  throw new HeddleError("invalid", `${written} is out of range; give from 1ms to 100 years${advice}`);
}
