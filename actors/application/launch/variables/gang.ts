import type { EnvironmentProvider } from "./environment-provider.ts";

/** Tells any program in a gang where its peers listen. */
export const gangVariables: EnvironmentProvider = {
  appliesTo: ({ spec }) => spec.gang === true,
  setVariables(env, { rendezvous, container }) {
    if (!rendezvous) return;
    const rank = rendezvous.rankOf(container);
    env.HEDDLE_PEERS = rendezvous.addressList;
    env.HEDDLE_HOST = rendezvous.hosts[rank] ?? "";
    env.HEDDLE_PORT = String(rendezvous.ports[rank]);
  },
};
