import { statfsSync } from "node:fs";
import { formatAmount } from "../../model/resources.ts";
import { CertainNodeFault, NodeFault } from "../host/node-fault.ts";

const MIB = 2 ** 20;
/** What a file costs even when it is empty. */
export const ENTRY_BYTES = 4096;
const RESERVED_INODES = 1000;
/** A large input stops this far short of making the disk full, which leaves running tasks some space. */
const MARGIN = { shareOfReserve: 0.1, extraBytes: 2 * MIB };
/**
 * An input that has written either of these when the space runs out has filled the disk itself, and may be endless.
 * Its job then gets only a few more tries, where one that met a nearly full disk may wait for as long as it takes.
 */
const FILLS_A_DISK = { bytes: 1024 * MIB, share: 0.25 };

/** The disk has too little free space for an input. Another node's may have enough, or this one later. */
export class OutOfSpace extends CertainNodeFault {}

/** Checks the free space for what one input writes, before it is written. */
export class SpaceBudget {
  private readonly directory: string;
  private readonly reservedBytes: number;
  private takenBytes = 0;
  private nextLookBytes = 0;

  /** With less than `reservedBytes` free, the disk counts as full. */
  constructor(directory: string, reservedBytes: number) {
    this.directory = directory;
    this.reservedBytes = reservedBytes;
  }

  take(bytes: number): void {
    const { reservedBytes } = this;
    this.takenBytes += bytes;
    if (this.takenBytes < this.nextLookBytes) return;
    this.nextLookBytes = this.takenBytes + MIB;
    const { bsize, blocks, bavail, files, ffree } = statfsSync(this.directory);
    if (blocks > 0 && this.takenBytes > blocks * bsize) {
      // No waiting would help here, so unlike OutOfSpace this can fail a job that has no other node.
      const size = formatAmount("memory", Math.ceil((blocks * bsize) / MIB));
      throw new NodeFault(
        `the node's disk has too little free space for it: it is larger than the whole disk, ${size}`,
      );
    }
    // Never more than the input itself, so that a small one fits on every disk that is not full.
    const marginBytes = Math.min(this.takenBytes, reservedBytes * MARGIN.shareOfReserve + MARGIN.extraBytes);
    const lacksInodes = files > 0 && ffree < Math.min(RESERVED_INODES, files / 10);
    if (!lacksInodes && bavail * bsize - bytes >= reservedBytes + marginBytes) return;
    const writtenBytes = this.takenBytes - bytes;
    if (writtenBytes < Math.min(FILLS_A_DISK.bytes, blocks * bsize * FILLS_A_DISK.share)) {
      throw new OutOfSpace("the node's disk has too little free space for it");
    }
    const written = formatAmount("memory", Math.ceil(writtenBytes / MIB));
    throw new NodeFault(`the node's disk has too little free space for it: it filled the disk with ${written}`);
  }
}
