import { HeddleError } from "../../model/errors.ts";
import type { DiskReserve } from "./disk-reserve.ts";
import type { Uploads } from "./uploads.ts";

/** A count reads a record for every stored file, so it is not made for each upload. */
const RECOUNT_MS = 60_000;

/**
 * Bounds the bytes that each user's uploads take, since they share a disk with the journals. A gateway knows what it
 * has stored itself at once, and what other gateways have stored or swept at its next count.
 */
export class UploadQuota {
  private readonly uploads: Uploads;
  private readonly disk: DiskReserve;
  private readonly bytesPerUser: number;
  private readonly arriving = new Map<string, number>();
  private counted: { at: number; stored: Promise<Map<string, number>> } | undefined;

  constructor(uploads: Uploads, disk: DiskReserve, bytesPerUser: number) {
    this.uploads = uploads;
    this.disk = disk;
    this.bytesPerUser = bytesPerUser;
  }

  /** Stores the file, or rejects and keeps nothing of it. */
  async put(
    digest: string,
    content: AsyncIterable<Uint8Array>,
    user: string,
    openUploads: () => number,
  ): Promise<void> {
    this.disk.check();
    const stored = await this.stored();
    let admitted = 0;
    const admit = (bytes: number): void => {
      this.disk.check();
      const used = (stored.get(user) ?? 0) + (this.arriving.get(user) ?? 0);
      if (used + bytes > this.bytesPerUser) throw this.refusal(user, used - admitted);
      add(this.arriving, user, bytes);
      admitted += bytes;
    };
    try {
      const isNew = await this.uploads.put(digest, content, { user, openUploads, admit });
      if (isNew) add(stored, user, admitted);
    } finally {
      add(this.arriving, user, -admitted);
    }
  }

  private stored(): Promise<Map<string, number>> {
    if (!this.counted || performance.now() - this.counted.at > RECOUNT_MS) {
      this.counted = { at: performance.now(), stored: this.uploads.bytesByUser() };
      this.counted.stored.catch(() => {
        this.counted = undefined;
      });
    }
    return this.counted.stored;
  }

  private refusal(user: string, otherBytes: number): HeddleError {
    const inMiB = (bytes: number): string => `${Math.ceil(bytes / 2 ** 20)} MiB`;
    const cause = `this file does not fit: the other uploads of ${user} take ${inMiB(otherBytes)} of ${inMiB(this.bytesPerUser)}`;
    return new HeddleError("limit", `${cause}; each is removed a day after its last job, or name the file by URL`);
  }
}

function add(totals: Map<string, number>, user: string, bytes: number): void {
  const total = (totals.get(user) ?? 0) + bytes;
  if (total === 0) totals.delete(user);
  else totals.set(user, total);
}
