import { z } from "zod";
import { timeSchema } from "../../api/fields.ts";
import type { ClusterView } from "../../protocol/api.ts";
import { DEFAULT_TIMINGS } from "../../runtime/ports.ts";
import { type Route, route } from "../http/route.ts";

/** This route is for when things go wrong, so it does not wait long for a shard. */
const DAMAGE_TIMEOUT_MS = 500;

const clusterSchema: z.ZodType<ClusterView> = z.object({
  createdAt: timeSchema,
  shards: z.array(z.object({ name: z.string(), manager: z.string().nullable(), epoch: z.int() })),
  setAside: z.array(
    z.object({
      shard: z.string(),
      sequence: z.int().optional(),
      key: z.string().optional(),
      jobs: z.array(z.int()),
      cause: z.string(),
    }),
  ),
  malformedFrames: z.int(),
});

export const clusterRoutes: Route[] = [
  route({
    method: "GET",
    path: "/v1/cluster",
    summary: "Which manager holds each shard, and what was set aside or dropped",
    access: "reader",
    response: clusterSchema,
    async handle({ cluster: { layout, caller } }) {
      const shards = layout.shards.map((name) => {
        const owner = caller.owners.get(name);
        const alive = owner !== undefined && Date.now() - owner.heardAt < DEFAULT_TIMINGS.takeoverMs;
        return { name, manager: alive ? owner.manager : null, epoch: owner?.epoch ?? 0 };
      });
      const damage = shards.map(async ({ name: shard, manager }) => {
        if (manager === null) return [];
        const reply = await caller
          .ask(shard, "shard.damage", {}, { timeoutMs: DAMAGE_TIMEOUT_MS })
          .catch(() => undefined);
        return reply?.damage.map((one) => ({ shard, ...one })) ?? [];
      });
      const setAside = (await Promise.all(damage)).flat();
      return { createdAt: layout.record.createdAt, shards, setAside, malformedFrames: caller.malformedFrames };
    },
  }),
];
