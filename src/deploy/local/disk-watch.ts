import { statfsSync } from "node:fs";
import type { Cancel } from "../../runtime/ports.ts";

const LOOK_MS = 250;
const FULL_BYTES = 256 * 1024;
const ENOUGH_FREE_BYTES = 2 * 2 ** 20;

/** Calls back each time that the directory's disk has free space again after it was full. */
export function onDiskSpaceFreed(directory: string, action: () => void): Cancel {
  let wasFull = false;
  const timer = setInterval(() => {
    const free = freeBytes(directory);
    if (free < FULL_BYTES) wasFull = true;
    else if (wasFull && free >= ENOUGH_FREE_BYTES) {
      wasFull = false;
      action();
    }
  }, LOOK_MS);
  return () => clearInterval(timer);
}

function freeBytes(directory: string): number {
  try {
    const { bavail, bsize } = statfsSync(directory);
    return bavail * bsize;
  } catch {
    return Number.POSITIVE_INFINITY;
  }
}
