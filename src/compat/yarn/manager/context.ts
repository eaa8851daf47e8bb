import type { ClusterAccess } from "../../../gateway/cluster/cluster-access.ts";
import type { Principal } from "../../../model/job.ts";
import type { Signer } from "../tokens.ts";
import type { Surroundings } from "./surroundings.ts";

/** What every method has at hand. */
export interface Context {
  cluster: ClusterAccess;
  /** The first number in every id: when the cluster was made. */
  timestamp: number;
  surroundings: Surroundings;
  signer: Signer;
  /** Of the gateway's HTTP API, as clients reach it. */
  webUrl: URL;
}

export interface UserContext extends Context {
  by: Principal;
}
