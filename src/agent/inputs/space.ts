import { statfsSync } from "node:fs";
import { formatAmount } from "../../model/resources.ts";
import { NodeFault } from "../node-fault.ts";

const MIB = 2 ** 20;
/** What a file costs even when it is empty. */
export const ENTRY_BYTES = 4096;
const RESERVED_INODES = 1000;

export interface SpaceLimits {
  mostBytes: number;
  /** What must stay free on the disk, so that no input makes its node unhealthy. */
  reservedBytes: number;
}

/** The disk has too little free space for an input. Another node's may have enough. */
export class OutOfSpace extends NodeFault {}

/** Counts what one input writes, before it is written. */
export class SpaceBudget {
  private readonly directory: string;
  private readonly limits: SpaceLimits;
  private takenBytes = 0;
  private nextLookBytes = 0;

  constructor(directory: string, limits: SpaceLimits) {
    this.directory = directory;
    this.limits = limits;
  }

  take(bytes: number): void {
    const { mostBytes, reservedBytes } = this.limits;
    this.takenBytes += bytes;
    if (this.takenBytes > mostBytes) {
      const size = formatAmount("memory", Math.ceil(mostBytes / MIB));
      throw new Error(`it is larger than the node's cache of ${size}, which the agent's --cache-size sets`);
    }
    if (this.takenBytes < this.nextLookBytes) return;
    this.nextLookBytes = this.takenBytes + MIB;
    const { bsize, bavail, files, ffree } = statfsSync(this.directory);
    const lacksInodes = files > 0 && ffree < Math.min(RESERVED_INODES, files / 10);
    if (lacksInodes || bavail * bsize - bytes < reservedBytes) {
      throw new OutOfSpace("the node's disk has too little free space for it");
    }
  }
}
