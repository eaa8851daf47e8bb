import { normalise, refuseOversized } from "../../../src/model/allocation.ts";
import { formatDuration } from "../../../src/model/duration.ts";
import { type Refusal, refusal } from "../../../src/model/errors.ts";
import type { TaskGroupSpec } from "../../../src/model/job.ts";
import type { Resources } from "../../../src/model/resources.ts";
import type { Admission } from "../../../src/protocol/control.ts";
import type { QueueStay } from "../../../src/protocol/job-views.ts";
import type { ContainerRecord } from "../../../src/protocol/jobs.ts";
import { softwareNeededBy, softwareRule } from "../../../src/protocol/node-software.ts";
import type { AskSpec } from "../../../src/protocol/scheduling-terms.ts";
import type { StoreFor } from "./job-store.ts";

/** A job's earlier queues are saved with its progress and with each container, so their number has a bound. */
const MOST_STAYS = 64;

/** What each container of an ask is to be like, before the queue's terms are applied. */
export type AskShape = Pick<TaskGroupSpec, "resources" | "placement" | "opportunistic" | "image">;

type Store = StoreFor<"admission" | "earlierQueues" | "timeLimits">;

/** A job's place in its queue, and what the queue's terms make of the job's own settings. */
export class QueueTerms {
  private readonly store: Store;

  constructor(store: Store) {
    this.store = store;
  }

  /** Replaced whole at each verdict of the queues. */
  get admission(): Readonly<Admission> {
    return this.store.progress.admission;
  }

  get queue(): string {
    return this.admission.queue;
  }

  get priority(): number {
    return this.admission.terms?.priority ?? this.store.record.spec.priority ?? 0;
  }

  timeLimitOf(group: TaskGroupSpec): number | undefined {
    return this.ownTimeLimitOf(group) ?? this.admission.terms?.runTimeMs;
  }

  /** What the job has asked for, at its submission or since. */
  ownTimeLimitOf({ name, timeLimitMs }: TaskGroupSpec): number | undefined {
    return this.store.progress.timeLimits?.find(({ group }) => group === name)?.ms ?? timeLimitMs;
  }

  setTimeLimit(groups: TaskGroupSpec[], ms: number): Refusal | undefined {
    const { progress } = this.store;
    const longestMs = this.admission.terms?.maxRunTimeMs ?? Number.POSITIVE_INFINITY;
    if (ms > longestMs) {
      const longest = `the longest time limit that ${this.queue} allows is ${formatDuration(longestMs)}`;
      return refusal("invalid", `${longest}; ask for less, move the job to another queue, or raise maxRunTime`);
    }
    const others = progress.timeLimits?.filter(({ group }) => !groups.some(({ name }) => name === group)) ?? [];
    progress.timeLimits = [...others, ...groups.map(({ name }) => ({ group: name, ms }))];
    // A new object, by which the job's demand is seen to have changed.
    this.admit(this.admission);
    return undefined;
  }

  ask(id: number, count: number, shape: AskShape): AskSpec {
    const { resources, placement, opportunistic } = shape;
    const { terms } = this.admission;
    const partition = placement?.partition ?? terms?.defaultLabel;
    const size = normalise(resources, terms?.allocation);
    const ask: AskSpec = { id, count, resources: size, ...placement, partition, opportunistic };
    const software = softwareNeededBy(shape);
    if (software) ask.constraints = [...(ask.constraints ?? []), softwareRule(software)];
    return ask;
  }

  /** The size to which a container may be changed. What `resources` leaves out stays as it is. */
  sizeFor({ allocation }: ContainerRecord, resources: Resources): Resources | Refusal {
    const { terms, queue } = this.admission;
    const wanted = Object.fromEntries(
      Object.entries({ ...allocation.resources, ...resources }).filter(([, n]) => n > 0),
    );
    if (!wanted.memory) return refusal("invalid", "a container needs some memory");
    if (wanted.gpu !== allocation.resources.gpu) return refusal("invalid", "a container's GPUs cannot be changed");
    return refuseOversized(wanted, terms?.allocation, queue) ?? normalise(wanted, terms?.allocation);
  }

  admit(admission: Admission): void {
    this.store.progress.admission = { ...admission, terms: admission.terms ?? this.admission.terms };
    this.store.save();
  }

  /** Notes that the job leaves `queue` now, so that its running containers are charged there up to this moment. */
  recordDeparture(queue: string, now: number, running: Iterable<ContainerRecord>): void {
    const { progress } = this.store;
    let firstGrantAt = now;
    for (const { grantedAt } of running) firstGrantAt = Math.min(firstGrantAt, grantedAt);
    const stays = staysSince([...(progress.earlierQueues ?? []), { queue, until: now }], firstGrantAt);
    if (stays && stays.length > MOST_STAYS) stays.splice(shortestOf(stays, firstGrantAt), 1);
    progress.earlierQueues = stays;
  }

  /** The queues that the job has left since that time. */
  earlierQueuesSince(time: number): QueueStay[] | undefined {
    return staysSince(this.store.progress.earlierQueues, time);
  }
}

function staysSince(stays: QueueStay[] | undefined, time: number): QueueStay[] | undefined {
  const later = stays?.filter(({ until }) => until > time);
  return later?.length ? later : undefined;
}

/** Dropping a stay gives its time to the next one, and the shortest makes the smallest error. */
function shortestOf(stays: QueueStay[], since: number): number {
  const lengths = stays.map(({ until }, at) => until - (stays[at - 1]?.until ?? since));
  return lengths.indexOf(Math.min(...lengths));
}
