import { chmodSync, chownSync, existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { StateDirectory } from "../../src/agent/host/state-directory.ts";
import { scratch } from "../support/scratch.ts";

const OTHER = 65534;

/** As an earlier root agent has left it. */
function usedDirectory(umask = 0o022) {
  const earlier = process.umask(umask);
  onTestFinished(() => void process.umask(earlier));
  const path = join(scratch(), "agent");
  mkdirSync(path);
  mkdirSync(join(path, "containers"), 0o700);
  writeFileSync(join(path, "containers/7"), "{}\n");
  writeFileSync(join(path, "agent.json"), '{"format":1,"id":"a","secret":"b","epoch":1}', { mode: 0o600 });
  return path;
}

describe.runIf(process.getuid?.() === 0)("a root agent", () => {
  test.for([".", "agent.json", "containers", "containers/7"])("refuses %s if another account owns it", (name) => {
    const path = usedDirectory();
    chownSync(join(path, name), OTHER, OTHER);
    expect(() => new StateDirectory(path)).toThrow(`${join(path, name)} belongs to uid ${OTHER}`);
    expect(() => new StateDirectory(path)).toThrow("a new --directory");
    expect(existsSync(join(path, "lock"))).toBe(false);
  });

  test.for([
    { name: ".", mode: 0o757, gid: 0 },
    { name: ".", mode: 0o775, gid: OTHER },
    { name: "containers", mode: 0o777, gid: 0 },
    { name: "agent.json", mode: 0o666, gid: 0 },
  ])("refuses $name if others may write it", ({ name, mode, gid }) => {
    const path = usedDirectory();
    chownSync(join(path, name), 0, gid);
    chmodSync(join(path, name), mode);
    expect(() => new StateDirectory(path)).toThrow(`${join(path, name)} may be written by other accounts`);
  });

  test("minds a record's mode only if others can reach the record", () => {
    const path = usedDirectory();
    chmodSync(join(path, "containers/7"), 0o666);
    expect(new StateDirectory(path).id).toBe("a");
    chmodSync(join(path, "containers"), 0o755);
    expect(() => new StateDirectory(path)).toThrow("containers/7 may be written");
  });

  test.for([0o022, 0o002, 0o077])("takes over what root made under umask %i", (umask) => {
    expect(new StateDirectory(usedDirectory(umask)).id).toBe("a");
  });

  test("starts again in a directory that it made under umask 0", () => {
    const path = `${usedDirectory(0)}-new`;
    new StateDirectory(path).nextEpoch(0);
    expect(() => new StateDirectory(path)).not.toThrow();
  });
});
