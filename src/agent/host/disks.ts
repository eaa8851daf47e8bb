import { accessSync, constants, rmSync, statfsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { codeOf } from "../../model/errors.ts";
import { formatAmount } from "../../model/resources.ts";
import { makeDirectory } from "./directories.ts";
import { MIB, type Settings } from "./settings.ts";

const TRIAL_FILE = ".write-test";

type DiskRules = Pick<Settings, "diskMaxPercent" | "diskEnoughMiB" | "diskLeastMiB">;

/** A disk is full only if both its percentage and its free bytes say so: a tenth of a large one is plenty. */
export function diskFault(totalMiB: number, freeMiB: number, rules: DiskRules): string | undefined {
  const percent = totalMiB > 0 ? 100 * (1 - freeMiB / totalMiB) : 0;
  const isFull = freeMiB < rules.diskLeastMiB || (percent > rules.diskMaxPercent && freeMiB < rules.diskEnoughMiB);
  // Rounded, so that the text, which the cluster saves, does not change with every look.
  const free = formatAmount("memory", Number(freeMiB.toPrecision(1)) | 0);
  return isFull ? `is ${Math.floor(percent)}% full, with about ${free} free` : undefined;
}

/** How much of a directory's disk must stay free for it not to count as full. */
export function reservedBytes(directory: string, rules: DiskRules): number {
  const { totalMiB } = measureDisk(directory);
  const byPercent = (totalMiB * (100 - rules.diskMaxPercent)) / 100;
  return Math.max(rules.diskLeastMiB, Math.min(byPercent, rules.diskEnoughMiB)) * MIB;
}

/** What is wrong with a directory, which is made if it is missing. Only `tryWriting` finds a spent quota or a bad disk. */
export function checkDisk(
  directory: string,
  rules: DiskRules,
  { mode, tryWriting }: { mode: number; tryWriting: boolean },
): string | undefined {
  try {
    makeDirectory(directory, mode);
    accessSync(`${directory}/`, constants.W_OK | constants.X_OK);
    const { totalMiB, freeMiB, hasInodes } = measureDisk(directory);
    const fault = hasInodes ? diskFault(totalMiB, freeMiB, rules) : "has no free inodes";
    if (fault) return `${directory} ${fault}`;
    if (tryWriting) {
      writeFileSync(join(directory, TRIAL_FILE), "x");
      rmSync(join(directory, TRIAL_FILE), { force: true });
    }
    return undefined;
  } catch (error) {
    return `${directory} cannot be written (${codeOf(error)})`;
  }
}

function measureDisk(path: string): { totalMiB: number; freeMiB: number; hasInodes: boolean } {
  const { bsize, blocks, bfree, bavail, files, ffree } = statfsSync(path);
  return {
    totalMiB: ((blocks - bfree + bavail) * bsize) / MIB,
    freeMiB: (bavail * bsize) / MIB,
    hasInodes: files === 0 || ffree > 0,
  };
}
