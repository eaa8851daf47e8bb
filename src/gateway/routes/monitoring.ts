import { z } from "zod";
import { HeddleError, messageOf } from "../../model/errors.ts";
import { DEFAULT_TIMINGS } from "../../runtime/ports.ts";
import { type Route, route } from "../http/route.ts";
import { collectMetrics } from "../metrics/collect.ts";

const okSchema = z.object({ ok: z.boolean() });

export const monitoringRoutes: Route[] = [
  route({
    method: "GET",
    path: "/metrics",
    summary: "The whole cluster's metrics, for Prometheus",
    access: "reader",
    response: "text/plain; version=0.0.4; charset=utf-8",
    handle: ({ cluster }) => collectMetrics(cluster),
  }),
  route({
    method: "GET",
    path: "/healthz",
    summary: "The gateway lives",
    access: "anyone",
    response: okSchema,
    handle: async () => ({ ok: true }),
  }),
  route({
    method: "GET",
    path: "/readyz",
    summary: "The gateway hears a manager for every shard, and can store files",
    access: "anyone",
    response: okSchema,
    async handle({ cluster: { layout, caller, blobs } }) {
      const silent = layout.shards.filter(
        (shard) => Date.now() - (caller.owners.get(shard)?.heardAt ?? 0) > DEFAULT_TIMINGS.takeoverMs,
      );
      if (silent.length > 0) throw new HeddleError("unavailable", `no manager is heard for ${silent.join(", ")}`);
      await blobs.check().catch((error) => {
        throw new HeddleError("unavailable", `output and uploads cannot be stored: ${messageOf(error)}`);
      });
      return { ok: true };
    },
  }),
];
