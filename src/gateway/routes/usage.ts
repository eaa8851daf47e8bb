import type { QueryOf } from "../../api/endpoints.ts";
import type { usageOperations } from "../../api/usage.ts";
import { HeddleError } from "../../model/errors.ts";
import type { ClusterAccess } from "../cluster/cluster-access.ts";
import type { Handlers } from "../http/route.ts";
import { usageOf } from "../reports/usage.ts";
import { workloadOf } from "../reports/workload.ts";

const DEFAULT_PERIOD_MS = 30 * 86_400_000;

export function usageHandlers(cluster: ClusterAccess): Handlers<typeof usageOperations> {
  return {
    getUsage: ({ query }) => usageOf(cluster, { ...query, ...periodOf(query) }),

    getWorkload({ query }) {
      const { since, until } = periodOf(query);
      return workloadOf(cluster, since, until);
    },
  };
}

function periodOf({ until = Date.now() + 1, since = until - DEFAULT_PERIOD_MS }: QueryOf<"GET /v1/workload">): {
  since: number;
  until: number;
} {
  if (since > until) throw new HeddleError("invalid", "the period ends before it starts; check since and until");
  return { since: Math.max(0, since), until };
}
