import type { EnvironmentProvider } from "./environment-provider.ts";

const ROLES = new Set(["chief", "worker", "ps"]);

/** TF_CONFIG, for a gang whose groups are named after TensorFlow's roles. */
export const tensorFlowVariables: EnvironmentProvider = {
  appliesTo: ({ spec }) => spec.gang === true && spec.groups.some(({ name }) => ROLES.has(name)),
  setVariables(env, { rendezvous, job, group, container }) {
    if (!rendezvous) return;
    const cluster: Record<string, string[]> = {};
    let firstRank = 0;
    for (const { name, count } of job.spec.groups) {
      if (ROLES.has(name)) cluster[name] = rendezvous.addresses.slice(firstRank, firstRank + count);
      firstRank += count;
    }
    env.TF_CONFIG = JSON.stringify({ cluster, task: { type: group.name, index: container.task } });
  },
};
