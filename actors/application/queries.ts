import type { JobId } from "../../src/model/ids.ts";
import { type JobView, matchesFilter, newestFirst } from "../../src/protocol/jobs.ts";
import type { Request, Result } from "../../src/protocol/messages.ts";
import type { Effects } from "../../src/runtime/actor.ts";
import type { Application } from "./application.ts";
import { briefView, containerView, jobView, stateOf } from "./views.ts";

/** Reads a shard's jobs: the live ones, and those on their way to the history journal, so that none is ever unseen. */
export class Queries {
  private readonly effects: Effects;
  private readonly live: ReadonlyMap<JobId, Application>;

  constructor(effects: Effects, live: ReadonlyMap<JobId, Application>) {
    this.effects = effects;
    this.live = live;
  }

  job(id: JobId): JobView | undefined {
    const entry = this.effects.unarchived().get(`job/${id}`);
    const application = this.live.get(id);
    if (application) return jobView(application);
    return entry?.kind === "job" ? entry.job : undefined;
  }

  jobs({ filter, limit }: Request<"jobs.list">): Result<"jobs.list"> {
    const jobs: JobView[] = [];
    // A view costs far more than a comparison, so only as many are made as the page needs.
    const records = Array.from(this.live.values(), ({ record }) => record).sort(newestFirst);
    for (const record of records) {
      const application = this.live.get(record.id);
      if (!application || (filter.user ?? record.user) !== record.user) continue;
      if (filter.behind && newestFirst(record, filter.behind) <= 0) continue;
      if ((filter.state ?? stateOf(application)) !== stateOf(application)) continue;
      const job = briefView(application);
      if (matchesFilter(job, filter) && jobs.push(job) === limit) break;
    }
    for (const entry of this.effects.unarchived().values()) {
      if (entry.kind === "job" && matchesFilter(entry.job, filter)) jobs.push(entry.job);
    }
    return { jobs: jobs.sort(newestFirst).slice(0, limit) };
  }

  uploads(): Result<"jobs.uploads"> {
    const files = [...this.live.values()]
      .flatMap(({ record }) => record.spec.groups)
      .flatMap((group) => group.files ?? []);
    return { blobs: [...new Set(files.flatMap(({ source }) => ("blob" in source ? source.blob : [])))] };
  }

  containers({ id, from, limit }: Request<"job.containers">): Result<"job.containers"> {
    const application = this.live.get(id);
    const held = [...(application?.containers.values() ?? [])].filter(({ allocation }) => allocation.id >= from);
    const first = held.sort((a, b) => a.allocation.id - b.allocation.id).slice(0, limit);
    const views = application ? first.map((container) => containerView(application, container)) : [];
    for (const entry of this.effects.unarchived().values()) {
      if (entry.kind === "containers" && entry.containers[0]?.job === id) views.push(...entry.containers);
    }
    const later = views.filter((view) => view.id >= from);
    return { containers: later.sort((a, b) => a.id - b.id).slice(0, limit) };
  }
}
