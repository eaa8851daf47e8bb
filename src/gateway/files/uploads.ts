import { createHash, randomUUID } from "node:crypto";
import { buffer } from "node:stream/consumers";
import { HeddleError } from "../../model/errors.ts";
import type { Blobs } from "../../runtime/ports.ts";
import { UPLOAD_BYTES } from "../http/held-bytes.ts";

/** A blob can only be read from its start, so a file is stored in pieces that an agent can ask for one by one. */
const PIECE_BYTES = 2 * 2 ** 20;
/** The pieces that all of one user's uploads are filling. Those who upload many files at once get smaller ones. */
const FILLING_BYTES = 32 * 2 ** 20;
/** A sender of single bytes would otherwise cost a hundred times what it has sent. */
const MOST_CHUNKS = 4096;
export const LARGEST_UPLOAD_BYTES = 10 * 2 ** 30;
/** How long a file is kept after the last upload, or the last sweep that saw a job name it. */
export const UPLOAD_KEEP_MS = 86_400_000;

interface Manifest {
  upload: string;
  pieces: number;
  /** Whose quota it counts against. Release 0.1 wrote neither. */
  user?: string;
  bytes?: number;
}

export interface Uploader {
  user: string;
  /** How many uploads the user has open at the moment. */
  openUploads(): number;
  /** Called before each piece is stored. Throws if it may not be. */
  admit(bytes: number): void;
}

export async function readBlob(blobs: Blobs, name: string): Promise<Buffer | undefined> {
  const content = await blobs.get(name);
  return content && buffer(content);
}

/** Jobs' input files, by their SHA-256. `files/<digest>` is written last, and names the pieces of one whole upload. */
export class Uploads {
  private readonly blobs: Blobs;

  constructor(blobs: Blobs) {
    this.blobs = blobs;
  }

  /** Returns whether it is there, and if so keeps it for another day. */
  async renew(digest: string): Promise<boolean> {
    const manifest = await this.manifest(digest);
    if (manifest) await this.save(digest, manifest);
    return manifest !== undefined;
  }

  /** Returns whether the file is new. Of one that is there already, the first copy stays. */
  async put(digest: string, content: AsyncIterable<Uint8Array>, uploader?: Uploader): Promise<boolean> {
    const manifest = { upload: randomUUID(), pieces: 0 };
    const hash = createHash("sha256");
    const openUploads = (): number => uploader?.openUploads() ?? 1;
    const pieceBytes = (): number => Math.min(PIECE_BYTES, Math.max(UPLOAD_BYTES, FILLING_BYTES / openUploads()));
    let bytes = 0;
    try {
      for await (const piece of inPieces(content, pieceBytes)) {
        bytes += piece.length;
        if (bytes > LARGEST_UPLOAD_BYTES) {
          throw new HeddleError(
            "invalid",
            `an upload holds at most ${LARGEST_UPLOAD_BYTES / 2 ** 30} GiB; name it by URL`,
          );
        }
        uploader?.admit(piece.length);
        hash.update(piece);
        await this.blobs.put(`pieces/${manifest.upload}/${manifest.pieces++}`, [piece]);
      }
      if (hash.digest("hex") !== digest) {
        throw new HeddleError("invalid", "the content does not have that SHA-256; did the file change meanwhile?");
      }
    } catch (error) {
      await this.deletePieces(manifest);
      throw error;
    }
    const isNew = !(await this.renew(digest));
    if (isNew) await this.save(digest, { ...manifest, user: uploader?.user, bytes });
    else await this.deletePieces(manifest);
    return isNew;
  }

  /** The bytes of the stored files, by the user who uploaded each first. */
  async bytesByUser(): Promise<Map<string, number>> {
    const totals = new Map<string, number>();
    for (const { name } of await this.blobs.list("files/")) {
      const { user, bytes = 0 } = (await this.manifest(name.slice("files/".length))) ?? {};
      if (user !== undefined) totals.set(user, (totals.get(user) ?? 0) + bytes);
    }
    return totals;
  }

  async piece(digest: string, index: number): Promise<{ bytes: Uint8Array; pieces: number }> {
    const manifest = await this.manifest(digest);
    const bytes = manifest && (await readBlob(this.blobs, `pieces/${manifest.upload}/${index}`));
    if (!manifest || !bytes)
      throw new HeddleError("not-found", "the cluster does not have the upload; submit the file again");
    return { bytes, pieces: manifest.pieces };
  }

  /** Deletes the files that no job names, and the pieces of broken or repeated uploads, once they are a day old. */
  async sweep(named: ReadonlySet<string>, now: number): Promise<void> {
    const kept = new Set<string | undefined>();
    for (const { name, storedAt } of await this.blobs.list("files/")) {
      const digest = name.slice("files/".length);
      if (named.has(digest)) await this.renew(digest);
      else if (now - storedAt > UPLOAD_KEEP_MS) await this.blobs.delete(name);
      kept.add((await this.manifest(digest))?.upload);
    }
    for (const { name, storedAt } of await this.blobs.list("pieces/")) {
      if (!kept.has(name.split("/")[1]) && now - storedAt > UPLOAD_KEEP_MS) await this.blobs.delete(name);
    }
  }

  private async deletePieces({ upload, pieces }: Manifest): Promise<void> {
    for (let index = 0; index < pieces; index++) await this.blobs.delete(`pieces/${upload}/${index}`);
  }

  private async manifest(digest: string): Promise<Manifest | undefined> {
    const bytes = await readBlob(this.blobs, `files/${digest}`);
    return bytes && JSON.parse(bytes.toString());
  }

  private async save(digest: string, manifest: Manifest): Promise<void> {
    await this.blobs.put(`files/${digest}`, [Buffer.from(JSON.stringify(manifest))]);
  }
}

/** At least one, even of nothing. */
async function* inPieces(content: AsyncIterable<Uint8Array>, pieceBytes: () => number): AsyncGenerator<Buffer> {
  let chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of content) {
    if (bytes >= pieceBytes() || chunks.length >= MOST_CHUNKS) {
      yield Buffer.concat(chunks);
      [chunks, bytes] = [[], 0];
    }
    chunks.push(chunk);
    bytes += chunk.length;
  }
  yield Buffer.concat(chunks);
}
