import type { masterOperations, WrittenAsk } from "../../api/masters.ts";
import { asText, toCommand, toPlacement, toTaskResources } from "../../formats/job-file/group-file.ts";
import { parseResources } from "../../formats/values/resources.ts";
import type { MasterAsk } from "../../protocol/masters.ts";
import { masterKeyOf } from "../auth/master-keys.ts";
import type { ClusterAccess } from "../cluster/cluster-access.ts";
import type { Handlers } from "../http/route.ts";

export function masterHandlers(cluster: ClusterAccess): Handlers<typeof masterOperations> {
  return {
    getMasterKey: ({ params: { id }, principal: by }) =>
      cluster.caller.ask(cluster.layout.jobShard(id), "job.masterKey", { id, by }),

    registerMaster: async ({ params: { id }, body, request }) =>
      cluster.caller.ask(cluster.layout.jobShard(id), "master.register", { ...body, id, key: masterKeyOf(request) }),

    async allocateContainers({ params: { id }, body, request }) {
      const key = masterKeyOf(request);
      const resize = body.resize?.map((change) => ({ ...change, resources: parseResources(change.resources) }));
      const call = { ...body, id, key, asks: body.asks?.map(toAsk), resize };
      return cluster.caller.ask(cluster.layout.jobShard(id), "master.allocate", call, { waitMs: body.waitMs });
    },

    async launchContainer({ params, body: { attempt, command, env, ...rest }, request }) {
      const key = masterKeyOf(request);
      const launch = { ...rest, command: toCommand(command), env: asText(env), inherit: true };
      return cluster.caller.ask(cluster.layout.jobShard(params.id), "master.launch", {
        ...params,
        attempt,
        key,
        launch,
      });
    },

    async finishMaster({ params: { id }, body, request }) {
      await cluster.caller.ask(cluster.layout.jobShard(id), "master.finish", {
        ...body,
        id,
        key: masterKeyOf(request),
      });
      return {};
    },
  };
}

function toAsk(ask: WrittenAsk): MasterAsk {
  const { key, count, rank, opportunistic, resources = {} } = ask;
  return { key, count, rank, opportunistic, resources: toTaskResources(resources), placement: toPlacement(ask) };
}
