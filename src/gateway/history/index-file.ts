import { existsSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DATA_FILE, isReadable, looksWhole } from "../../runtime/embedded/lmdb-file.ts";
import { readIfPresent } from "../../runtime/processes.ts";

/** Holds the size and the time of the index's file as a gateway closed it, and is absent while one has it open. */
const SEAL_FILE = "closed";

function sealOf(directory: string): string {
  const { size, mtimeMs } = statSync(join(directory, DATA_FILE));
  return `${size} ${mtimeMs}`;
}

/** Spares the next start the reading of the whole index. */
export function sealIndex(directory: string): void {
  try {
    writeFileSync(join(directory, SEAL_FILE), sealOf(directory));
  } catch {
    // As on a full disk. The next start then reads it.
  }
}

/** Returns whether the index can be trusted. One that was not closed is read through: its damage may have been why. */
export function unsealIndex(directory: string): boolean {
  const seal = readIfPresent(join(directory, SEAL_FILE));
  rmSync(join(directory, SEAL_FILE), { force: true });
  if (!existsSync(join(directory, DATA_FILE))) return true;
  return seal ? seal === sealOf(directory) && (looksWhole(directory) || isReadable(directory)) : isReadable(directory);
}
