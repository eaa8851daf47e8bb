import type { EnvironmentProvider } from "./environment-provider.ts";

/** What `torch.distributed` reads with its default `env://` method. */
export const pyTorchVariables: EnvironmentProvider = {
  appliesTo: ({ spec }) => spec.gang === true,
  setVariables(env, { rendezvous, container }) {
    if (!rendezvous) return;
    const rank = rendezvous.rankOf(container);
    env.MASTER_ADDR = rendezvous.hosts[0] ?? "";
    env.MASTER_PORT = String(rendezvous.storePort);
    env.RANK = String(rank);
    env.WORLD_SIZE = String(rendezvous.hosts.length);
    env.LOCAL_WORLD_SIZE = String(rendezvous.localSizes[rank]);
    // A task sees only its own GPUs, and numbers them from 0.
    env.LOCAL_RANK = String(container.allocation.resources.gpu ? 0 : rendezvous.localRanks[rank]);
  },
};
