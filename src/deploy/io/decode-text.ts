import { isUtf8 } from "node:buffer";
import { legacyHookDecode, normalizeEncoding } from "@exodus/bytes/encoding.js";
import { HeddleError } from "../../model/errors.ts";

/** An XML declaration's encoding. One that could be read as ASCII is not UTF-16, so Unicode's names tell nothing. */
const DECLARED = /^\s*<\?xml[^>]*\sencoding\s*=\s*["'](?!utf|ucs|ascii|us-ascii)([^"']+)/i;

/** The Encoding Standard's "decode": a byte-order mark decides, and without one the encoding that it is given. */
export function decodeText(bytes: Buffer): string {
  return legacyHookDecode(bytes, declaredEncoding(bytes) ?? defaultEncoding(bytes));
}

function declaredEncoding(bytes: Buffer): string | undefined {
  const declared = DECLARED.exec(bytes.toString("latin1", 0, 200))?.[1];
  if (declared === undefined) return undefined;
  const encoding = normalizeEncoding(declared);
  if (encoding && encoding !== "replacement") return encoding;
  throw new HeddleError("invalid", `line 1: the encoding "${declared}" is not known; save the file as UTF-8`);
}

/**
 * UTF-8, except for two kinds of file that release 0.1 opens, and that must therefore still open: UTF-16 without a
 * mark, which YAML and XML tell by a zero byte, and Windows' Western code page. Add no further guess.
 */
function defaultEncoding(bytes: Buffer): string {
  if (bytes[0] === 0) return "utf-16be";
  if (bytes[1] === 0) return "utf-16le";
  return isUtf8(bytes) ? "utf-8" : "windows-1252";
}
