import { setFlagsFromString } from "node:v8";

/** V8 reads 0 as "decide for yourself". */
const GROWTH_PERCENT = { usual: 0, transferring: 500 };

let transfers = 0;

/**
 * Lets the heap's limit grow further while `transfer` runs. V8 frees dead buffers only about every 32 MiB, and counts
 * them against that limit meanwhile. An agent's heap is so small that a fast transfer would cause a full collection
 * every few MiB, which costs more than the transfer itself.
 */
export async function withLargerHeap(transfer: () => Promise<void>): Promise<void> {
  if (transfers++ === 0) setFlagsFromString(`--heap-growing-percent=${GROWTH_PERCENT.transferring}`);
  try {
    await transfer();
  } finally {
    if (--transfers === 0) setFlagsFromString(`--heap-growing-percent=${GROWTH_PERCENT.usual}`);
  }
}
