import type { EnvironmentProvider } from "./environment-provider.ts";

/** The secret with which a master proves itself to the gateway. */
export const masterVariables: EnvironmentProvider = {
  appliesTo: ({ spec }) => spec.master !== undefined,
  setVariables(env, { job }) {
    if (job.masterKey) env.HEDDLE_MASTER_KEY = job.masterKey;
  },
};
