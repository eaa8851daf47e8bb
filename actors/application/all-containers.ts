import type { JobId } from "../../src/model/ids.ts";
import type { Result } from "../../src/protocol/messages.ts";
import type { Effects } from "../../src/runtime/actor.ts";
import type { Application } from "./application.ts";
import { containerView } from "./views.ts";

/** What a report of usage cannot find in the history yet. */
export function allContainers(effects: Effects, live: Application[]): Result<"jobs.containers"> {
  const containers = live.flatMap((job) => Array.from(job.containers.values(), (one) => containerView(job, one)));
  const names = live.map(({ id, record }): [JobId, string] => [id, record.spec.name]);
  for (const entry of effects.unarchived().values()) {
    if (entry.kind === "containers") containers.push(...entry.containers);
    else names.push([entry.job.id, entry.job.name]);
  }
  return { containers, names };
}
