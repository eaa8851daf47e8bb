import { accessSync, constants, readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { ParentGroup } from "../../src/agent/isolation/cgroup.ts";
import { locateGroup } from "../../src/agent/isolation/hierarchy.ts";

const ownGroup = () =>
  locateGroup(readFileSync("/proc/self/cgroup", "utf8"), readFileSync("/proc/self/mountinfo", "utf8"));

/** Whether an agent that a test starts will have cgroups. In v2 it cannot, since it shares the test's group. */
function agentsHaveCgroups() {
  try {
    const group = ownGroup();
    accessSync(group.directories.memory, constants.W_OK);
    return group.version === 1;
  } catch {
    return false;
  }
}

/** A killed agent leaves its empty groups to the next one with its state directory, and after a test none comes. */
export function removeGroupsOfAgentsIn(directory) {
  if (!agentsHaveCgroups()) return;
  const files = readdirSync(directory, { recursive: true }).filter((file) => basename(file) === "agent.json");
  for (const file of files) {
    const id = /"id": ?"(\w+)"/.exec(readFileSync(join(directory, file), "utf8"))?.[1];
    if (id) new ParentGroup(ownGroup(), `heddle-${id}`, () => true).sweep();
  }
}

/** Why a test is skipped here, if it is. With CI=true none is. */
const lacks = (what, has) => (has || process.env.CI === "true" ? undefined : `skipped: it needs ${what}`);

export const withoutCgroups = lacks("writable cgroups v1 (npm run test:kernel tries v2)", agentsHaveCgroups());
export const withoutRoot = lacks("root", process.getuid() === 0);
