import type { ContainerId, JobId } from "../model/ids.ts";
import type { LiveUse, LogPiece } from "./nodes.ts";

export interface KeptLog extends LogPiece {
  job: JobId;
  container: ContainerId;
  stream: string;
}

/** What an agent asks of any gateway, since it has no rights to the blobs itself. Each is safe to repeat. */
export interface GatewayCalls {
  /** Every gateway answers it with its id, and the agent stays with the quickest. */
  hello: { request: object; reply: { gateway: string } };
  "file.piece": { request: { blob: string; index: number }; reply: { bytes: Uint8Array; pieces: number } };
  "logs.keep": { request: { logs: KeptLog[] }; reply: object };
}

/** Sent to every gateway every few seconds while containers run. It is never answered, and never stored. */
export interface UseReport {
  kind: "use";
  containers: [ContainerId, LiveUse][];
}

/** In place of one gateway's id, it addresses them all. */
export const EVERY_GATEWAY = "all";
