import { statfsSync } from "node:fs";
import { HeddleError } from "../../model/errors.ts";

const MOST_RESERVED_BYTES = 64 * 2 ** 20;
const RESERVED_FRACTION = 0.05;
const LOOK_MS = 200;

/**
 * Refuses new work shortly before the gateway's disk is full. On one machine the journals share that disk, and the
 * jobs that were accepted need the rest of it to end.
 */
export class DiskReserve {
  private readonly directory: string;
  private lookedAt = Number.NEGATIVE_INFINITY;
  private shortage: string | undefined;

  constructor(directory: string) {
    this.directory = directory;
  }

  check(): void {
    if (performance.now() - this.lookedAt > LOOK_MS) {
      this.lookedAt = performance.now();
      this.shortage = this.look();
    }
    if (this.shortage !== undefined) throw new HeddleError("limit", this.shortage);
  }

  private look(): string | undefined {
    try {
      const { bavail, blocks, bsize } = statfsSync(this.directory);
      if (bavail * bsize >= Math.min(MOST_RESERVED_BYTES, blocks * bsize * RESERVED_FRACTION)) return undefined;
      const left = `${Math.floor((bavail * bsize) / 2 ** 20)} MiB left`;
      return `the disk of ${this.directory} is full (${left}), so no new job is taken; free some space`;
    } catch {
      // The journals themselves say so if they cannot be written.
      return undefined;
    }
  }
}
