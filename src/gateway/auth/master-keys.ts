import { hash, timingSafeEqual } from "node:crypto";
import type { IncomingHttpHeaders } from "node:http";
import { HeddleError } from "../../model/errors.ts";
import type { JobId } from "../../model/ids.ts";
import type { Principal } from "../../model/job.ts";
import { MASTER_KEY_HEADER } from "../../protocol/masters.ts";
import type { ClusterAccess } from "../cluster/cluster-access.ts";

const MOST_CACHED = 10_000;
const GATEWAY: Principal = { user: "gateway", groups: [], role: "administrator" };

/** A master holds no token of its user's. Its key is good for its own job only. */
export function masterKeyOf({ headers }: { headers: IncomingHttpHeaders }): string {
  const key = headers[MASTER_KEY_HEADER];
  if (typeof key === "string" && key !== "") return key;
  throw new HeddleError("unauthenticated", `give the job's master key, HEDDLE_MASTER_KEY, in ${MASTER_KEY_HEADER}`);
}

/**
 * Checks a master's key before its request's body is read, and says whose limits the request counts against. A job's
 * key never changes, so it is asked for once. The job's actor still decides whether the master may act.
 */
export class MasterKeys {
  private readonly cluster: ClusterAccess;
  private readonly known = new Map<JobId, { digest: Buffer; user: string }>();

  constructor(cluster: ClusterAccess) {
    this.cluster = cluster;
  }

  async userOf(id: JobId, key: string): Promise<string> {
    const { digest, user } = this.known.get(id) ?? (await this.lookUp(id));
    if (timingSafeEqual(digest, hash("sha256", key, "buffer"))) return user;
    throw new HeddleError("forbidden", `that is not job ${id}'s master key`);
  }

  private async lookUp(id: JobId): Promise<{ digest: Buffer; user: string }> {
    const { caller, layout } = this.cluster;
    const { key } = await caller.ask(layout.jobShard(id), "job.masterKey", { id, by: GATEWAY });
    const { user } = await this.cluster.job(id, 0);
    const found = { digest: hash("sha256", key, "buffer"), user };
    if (this.known.size >= MOST_CACHED) this.known.clear();
    this.known.set(id, found);
    return found;
  }
}
