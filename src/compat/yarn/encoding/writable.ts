// Hadoop's older serialisation, which credentials files and the shuffle still use.
import { HeddleError } from "../../../model/errors.ts";

/** For a whole number that is not negative. */
export function writeVariable(value: number): Buffer {
  if (value < 128) return Buffer.of(value);
  const digits: number[] = [];
  for (let rest = value; rest > 0; rest = Math.floor(rest / 256)) digits.unshift(rest % 256);
  return Buffer.of(0x90 - digits.length, ...digits);
}

export function writeCounted(value: Uint8Array | string): Buffer {
  const bytes = Buffer.from(value);
  return Buffer.concat([writeVariable(bytes.length), bytes]);
}

export class WritableReader {
  private rest: Buffer;

  constructor(bytes: Uint8Array) {
    this.rest = Buffer.from(bytes);
  }

  bytes(count: number): Buffer {
    if (count > this.rest.length) throw new HeddleError("invalid", "the credentials end too early");
    const taken = this.rest.subarray(0, count);
    this.rest = this.rest.subarray(count);
    return taken;
  }

  count(): number {
    const first = this.bytes(1).readUInt8();
    if (first < 128) return first;
    const digits = 0x90 - first;
    if (digits < 1 || digits > 4) throw new HeddleError("invalid", "the credentials hold an impossible length");
    return this.bytes(digits).readUIntBE(0, digits);
  }

  counted(): Buffer {
    return this.bytes(this.count());
  }
}
