import { readFileSync } from "node:fs";
import { codeOf, HeddleError, messageOf } from "../../model/errors.ts";
import { decodeText } from "./decode-text.ts";

const CAUSES = new Map([
  ["ENOENT", "no such file"],
  ["EISDIR", "it is a directory"],
  ["EACCES", "permission denied"],
]);

/** Reads a file that the user named; `-` is standard input. */
export function readUserFile(path: string, unpack = (bytes: Buffer): Buffer => bytes): string {
  try {
    return decodeText(unpack(readFileSync(path === "-" ? 0 : path)));
  } catch (error) {
    if (error instanceof HeddleError) throw error;
    throw new HeddleError("invalid", `cannot read ${path}: ${CAUSES.get(codeOf(error) ?? "") ?? messageOf(error)}`);
  }
}
