import { admits, names } from "../../src/formats/queue-file/acl.ts";
import type { Principal } from "../../src/model/job.ts";
import type { QueueCounts } from "../../src/protocol/control.ts";
import { jobLimits } from "./admission-checks.ts";
import type { Tree } from "./tree.ts";

export function queueCounts(tree: Tree): QueueCounts[] {
  return Array.from(tree.byPath.values(), (queue): QueueCounts => {
    const { spec, counts } = queue;
    return {
      path: queue.path,
      leaf: queue.isLeaf,
      state: spec.state === "stopped" && counts.jobs > 0 ? "draining" : spec.state,
      created: spec.created === true,
      ...counts,
      ...queue.totals,
      ...jobLimits(tree, queue),
      maxParallelApplications: spec.maxParallelApplications,
      jobsByUser: Array.from(queue.countsByUser, ([user, ofUser]) => ({ user, ...ofUser })),
    };
  });
}

/** A created queue that has expired is still in the hands of those who administer what was above it. */
export function administers(
  tree: Tree,
  path: string,
  { user, groups }: Principal,
): { allowed: boolean; byName: boolean } {
  const parts = path.split(".");
  const lists = parts.flatMap((_, at) => tree.byPath.get(parts.slice(0, at + 1).join("."))?.spec.administerAcl ?? []);
  return {
    allowed: lists.some((acl) => admits(acl, user, groups)),
    byName: lists.some((acl) => names(acl, user, groups)),
  };
}
