import { isUtf8 } from "node:buffer";
import { legacyHookDecode, normalizeEncoding } from "@exodus/bytes/encoding.js";
import { HeddleError } from "../../model/errors.ts";

/** An XML declaration's encoding. One that could be read as ASCII is not UTF-16, so Unicode's names tell nothing. */
const DECLARED = /^\s*<\?xml[^>]*\sencoding\s*=\s*["'](?!utf|ucs|ascii|us-ascii)([^"']+)/i;

/** Decodes a file as editors save it. A byte-order mark decides, and without one `unmarkedEncoding` does. */
export function decodeText(bytes: Buffer): string {
  return legacyHookDecode(bytes, unmarkedEncoding(bytes));
}

/** UTF-16 by its zero bytes, as YAML and XML both specify; else what XML declares; else UTF-8 or Windows' default. */
function unmarkedEncoding(bytes: Buffer): string {
  if (bytes[0] === 0) return "utf-16be";
  if (bytes[1] === 0) return "utf-16le";
  const declared = DECLARED.exec(bytes.toString("latin1", 0, 200))?.[1];
  if (declared === undefined) return isUtf8(bytes) ? "utf-8" : "windows-1252";
  const encoding = normalizeEncoding(declared);
  if (encoding && encoding !== "replacement") return encoding;
  throw new HeddleError("invalid", `line 1: the encoding "${declared}" is not known; save the file as UTF-8`);
}
