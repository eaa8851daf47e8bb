import type { JobId } from "../../../src/model/ids.ts";
import { LAST_REVISION, type Revision } from "../../../src/protocol/job-watch.ts";
import type { Request, Result } from "../../../src/protocol/messages.ts";
import type { Effects } from "../../../src/runtime/actor.ts";

type Reply = (result: Result<"jobs.watch">) => void;

/**
 * Tells gateways which of the jobs that their clients follow have changed. Each gateway keeps one call open for all its
 * jobs on this shard. Only a job that was ever watched has a revision, and none is saved.
 */
export class Watches {
  private readonly effects: Effects;
  private readonly live: ReadonlyMap<JobId, unknown>;
  private readonly revisions = new Map<JobId, Revision>();
  private readonly held = new Map<string, { jobs: Set<JobId>; reply: Reply }>();
  private readonly changed = new Set<JobId>();
  private lastRevision: Revision;

  constructor(effects: Effects, live: ReadonlyMap<JobId, unknown>) {
    this.effects = effects;
    this.live = live;
    // From the time, so that the shard's next owner does not give out the same ones.
    this.lastRevision = Math.floor(effects.now) * 1000;
  }

  add({ watcher, jobs, waitMs }: Request<"jobs.watch">, reply: Reply): void {
    this.answer(watcher, []);
    this.held.set(watcher, { jobs: new Set(jobs.map(([id]) => id)), reply });
    const changed = jobs.filter(([id, revision]) => this.revisionOf(id) !== revision).map(([id]) => id);
    if (changed.length > 0) this.answer(watcher, changed);
    else this.effects.setTimer(`watch/${watcher}`, this.effects.now + waitMs, () => this.answer(watcher, []));
  }

  /** The job may have changed, or has finished. */
  note(id: JobId): void {
    if (this.revisions.delete(id)) this.changed.add(id);
  }

  /** At the end of a turn. */
  settle(): void {
    if (this.changed.size === 0) return;
    for (const [watcher, { jobs }] of this.held) {
      const changed = [...this.changed].filter((id) => jobs.has(id));
      if (changed.length > 0) this.answer(watcher, changed);
    }
    this.changed.clear();
  }

  private revisionOf(id: JobId): Revision {
    if (!this.live.has(id)) return LAST_REVISION;
    const revision = this.revisions.get(id) ?? ++this.lastRevision;
    this.revisions.set(id, revision);
    return revision;
  }

  private answer(watcher: string, changed: JobId[]): void {
    const call = this.held.get(watcher);
    if (!call) return;
    this.held.delete(watcher);
    this.effects.clearTimer(`watch/${watcher}`);
    call.reply({ changed: changed.map((id) => [id, this.revisionOf(id)]) });
  }
}
