import type { JobId } from "../model/ids.ts";

/** Names one state of a job. Revisions are only compared for equality. */
export type Revision = number;

/** No job has it, so a watch from it is answered at once. */
export const UNKNOWN_REVISION: Revision = -1;
/** Of a job that has finished, or never was. */
export const LAST_REVISION: Revision = 0;

export interface JobWatchCalls {
  /**
   * The reply is held until one of the jobs has another revision, `waitMs` has passed, or the same watcher calls again.
   * It has the present revisions of the jobs that have changed.
   */
  "jobs.watch": {
    request: { watcher: string; jobs: [JobId, Revision][]; waitMs: number };
    reply: { changed: [JobId, Revision][] };
  };
}
