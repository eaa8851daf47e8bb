import { parseDurationMs } from "../formats/values/duration.ts";
import { formatDuration } from "../model/duration.ts";
import { HeddleError, messageOf } from "../model/errors.ts";

const DEFAULT_PATIENCE_MS = 120_000;
const FIRST_DELAY_MS = 200;
/** A gateway that restarts is soon back, and a refused connection costs it nothing. */
const LONGEST_DELAY_MS = { unreachable: 1000, answered: 5000 };

/** An attempt at a call that did not succeed. */
export interface Failure {
  error: HeddleError;
  /**
   * `final`: another attempt would fare no better. `unreachable`: no answer came. `throttled`: too many requests.
   * `proxy`: a proxy has no gateway behind it. `unavailable`: the gateway lacks a manager or the store.
   */
  kind: "final" | "unreachable" | "throttled" | "proxy" | "unavailable";
  /** The gateway may have carried the call out, and only its answer was lost. */
  mayHaveActed: boolean;
  retryAfterMs?: number;
}

/** How long a call that keeps failing is repeated. */
export function patienceFromEnvironment(): number {
  const written = process.env.HEDDLE_RETRY_FOR;
  try {
    return written ? parseDurationMs(written) : DEFAULT_PATIENCE_MS;
  } catch (error) {
    throw new HeddleError("invalid", `HEDDLE_RETRY_FOR: ${messageOf(error)}`);
  }
}

/** The header holds seconds or a date. */
export function parseRetryAfterMs(header: string | undefined, nowMs: number): number | undefined {
  if (header === undefined) return undefined;
  const ms = /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - nowMs;
  return Number.isNaN(ms) ? undefined : Math.max(0, ms);
}

/**
 * The pause after a call's latest failure. It doubles with each, and is never shorter than the server asked. `chance`,
 * from 0 to 1, spreads out the clients that failed together.
 */
export function delayAfter({ kind, retryAfterMs = 0 }: Failure, failures: number, chance: number): number {
  const longestMs = kind === "unreachable" ? LONGEST_DELAY_MS.unreachable : LONGEST_DELAY_MS.answered;
  const backOffMs = Math.min(longestMs, FIRST_DELAY_MS * 2 ** (failures - 1));
  return Math.max(retryAfterMs, backOffMs / 2) + (chance * backOffMs) / 2;
}

export function inWholeSeconds(ms: number): string {
  return formatDuration(Math.max(1, Math.round(ms / 1000)) * 1000, 2);
}
