// A master's requests to resize, promote or demote its containers.
import { type Resources, shortResource } from "../../../model/resources.ts";
import type { ContainerView } from "../../../protocol/jobs.ts";
import type { Allocate } from "../../../protocol/masters.ts";
import type { ValueOf } from "../encoding/protobuf.ts";
import type { AllocateReply, UpdateRequest } from "../schemas/master.ts";
import { fromResource } from "../translation/resources.ts";
import type { Context } from "./context.ts";

type Update = ValueOf<typeof UpdateRequest>;
export type UpdateType = NonNullable<Update["type"]>;

export interface Updates {
  resize: NonNullable<Allocate["resize"]>;
  errors: NonNullable<ValueOf<typeof AllocateReply>["updateErrors"]>;
}

export async function readUpdates(
  { cluster }: Context,
  job: number,
  largest: Resources,
  requests: Update[],
): Promise<Updates> {
  const updates: Updates = { resize: [], errors: [] };
  for (const request of requests) {
    const id = request.id?.id ?? 0;
    const [found] = await cluster.containers(job, id, 1);
    const container = found?.id === id && !found.end ? found : undefined;
    const reason = faultOf(request, container, largest);
    if (reason || !container)
      updates.errors.push({ reason, request, version: container ? (container.version ?? 0) : -1 });
    else if (request.type === "promote" || request.type === "demote") {
      updates.resize.push({ container: id, resources: container.resources, opportunistic: request.type === "demote" });
    } else updates.resize.push({ container: id, resources: fromResource(request.resource) });
  }
  return updates;
}

/** YARN's own error codes, which masters compare as text. */
function faultOf(request: Update, container: ContainerView | undefined, largest: Resources): string | undefined {
  if (!container) return "INVALID_CONTAINER_ID";
  if (request.version !== (container.version ?? 0)) return "INCORRECT_CONTAINER_VERSION_ERROR";
  if (request.type === "promote" || request.type === "demote") return undefined;
  const wanted = fromResource(request.resource);
  const wrongWay =
    request.type === "increase"
      ? shortResource(container.resources, wanted)
      : shortResource(wanted, container.resources);
  return wrongWay || shortResource(wanted, largest) ? "RESOURCE_OUTSIDE_ALLOWED_RANGE" : undefined;
}

export function updateTypeOf({ resources, earlier, opportunistic }: ContainerView): UpdateType {
  const before = earlier?.at(-1)?.resources ?? resources;
  if (shortResource(resources, before)) return "increase";
  if (shortResource(before, resources)) return "decrease";
  return opportunistic ? "demote" : "promote";
}
