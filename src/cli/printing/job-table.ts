import { formatDuration } from "../../model/duration.ts";
import { formatResources } from "../../model/resources.ts";
import type { JobView } from "../../protocol/jobs.ts";
import { table } from "./table.ts";

export function jobTable(jobs: JobView[]): string {
  return table([
    ["ID", "NAME", "USER", "QUEUE", "STATE", "RUNNING", "DONE", "AGE", "HOLDS", "WAITS FOR"],
    ...jobs.map(row),
  ]);
}

function row({ id, name, user, queue, state, tasks, submittedAt, used, waiting }: JobView): (string | number)[] {
  const done = tasks.succeeded + tasks.failed + tasks.cancelled;
  const age = formatDuration(Math.round((Date.now() - submittedAt) / 1000) * 1000, 2);
  const holds = used && tasks.running > 0 ? formatResources(used) : "";
  return [
    id,
    name,
    user,
    queue,
    state,
    tasks.running,
    `${done}/${done + tasks.running + tasks.pending}`,
    age,
    holds,
    waiting?.[0]?.code ?? "",
  ];
}
