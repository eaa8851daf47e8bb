import { setTimeout as delay } from "node:timers/promises";
import { HeddleError } from "../model/errors.ts";
import { delayAfter, inWholeSeconds, patienceFromEnvironment } from "./retries.ts";

/** Decides whether, and how soon, a stream that has failed is opened again. */
export class Reopening {
  private readonly patienceMs = patienceFromEnvironment();
  private failures = 0;
  private since = 0;

  /** The stream works, so its next failure is a first one. */
  progressed(): void {
    this.failures = 0;
  }

  /** Resolves when it is time for the next stream. It throws unless `error` is a break, and one that has not lasted. */
  async after(error: unknown, signal?: AbortSignal): Promise<void> {
    if (!(error instanceof HeddleError) || error.code !== "unavailable") throw error;
    if (++this.failures === 1) this.since = Date.now();
    const elapsedMs = Date.now() - this.since;
    if (elapsedMs > this.patienceMs) {
      throw new HeddleError(error.code, `gave up after ${inWholeSeconds(elapsedMs)}: ${error.message}`);
    }
    const failure = { error, kind: "unreachable", mayHaveActed: false } as const;
    await delay(delayAfter(failure, this.failures, Math.random()), undefined, { signal });
  }
}

/** For the failure to open a stream of a kind that the gateways of release 0.1 lack. */
export function explainOldGateway(error: unknown, url: string, what: string): never {
  if (!(error instanceof HeddleError) || !/^there is no GET \//.test(error.message)) throw error;
  const cause = `the gateway at ${url} is older than this client and cannot stream ${what}`;
  throw new HeddleError("not-found", `${cause}; upgrade the gateway`);
}
