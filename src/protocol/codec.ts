import { Packr } from "msgpackr";

/** The version of every frame and stored record. A reader refuses a higher one. */
export const FORMAT_VERSION = 2;

// Plain maps: records would compile a reader for each frame, which costs more than it saves on small batches.
// No structured clones: they would let a sender make a value that holds itself, and that cannot be packed again.
const options = { useRecords: false, structuredClone: false, variableMapSize: true, skipValues: [undefined] };
const packr = new Packr(options);

export class NewerFormatError extends Error {
  constructor(version: number) {
    super(`format version ${version} is newer than ${FORMAT_VERSION}, which this release reads; upgrade Heddle`);
  }
}

/** The result is a view of a shared buffer: copy it before posting it to another thread. */
export function pack(value: unknown): Uint8Array {
  return packr.pack(value);
}

export function unpack<T>(bytes: Uint8Array): T {
  return packr.unpack(bytes);
}

export function packVersioned(value: unknown): Uint8Array {
  return packr.pack([FORMAT_VERSION, value]);
}

export function unpackVersioned<T extends object>(bytes: Uint8Array): T {
  const envelope: unknown = packr.unpack(bytes);
  if (!Array.isArray(envelope) || !Number.isInteger(envelope[0])) throw new Error("no format version");
  if (envelope[0] > FORMAT_VERSION) throw new NewerFormatError(envelope[0]);
  if (typeof envelope[1] !== "object" || envelope[1] === null) throw new Error("no content");
  return envelope[1];
}
