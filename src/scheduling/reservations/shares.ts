import { type Capacity, NOTHING, ownValue, type QueueConfig, type QueueSpec, WHOLE } from "../../model/queue-config.ts";
import type { Reservation } from "../../model/reservation.ts";
import { addResources, type Resources, shortResource } from "../../model/resources.ts";
import type { Share } from "../../protocol/reservations.ts";
import { bookedAt, nextChange } from "./occurrences.ts";

/** The parentheses keep these apart from the reservations' own leaves. */
const UNRESERVED = "(unreserved)";
const NOT_STARTED = "(not-started)";

/**
 * The shares at one instant, and when they next change. A guarantee begins `leadMs` early if the queue has that much
 * unbooked, so that the grace of those who borrow its capacity is over when the reservation starts.
 */
export function sharesAt(
  reservations: Reservation[],
  now: number,
  leadMs: number,
  capacityOf: (queue: string) => Resources,
): { shares: Share[]; until: number } {
  const shares: Share[] = [];
  const unbooked = new Map<string, Resources>();
  const book = (queue: string, resources: Resources): Resources => {
    const left = addResources(unbooked.get(queue) ?? { ...capacityOf(queue) }, resources, -1);
    unbooked.set(queue, left);
    return left;
  };
  let until = Number.POSITIVE_INFINITY;
  const changes = reservations.map((one) => ({ one, resources: bookedAt(one, now), next: nextChange(one, now) }));
  for (const { one, resources } of changes) if (resources) book(one.queue, resources);
  for (const { one, resources, next } of changes.filter(({ next }) => Number.isFinite(next))) {
    const { id, queue } = one;
    const isNear = next - leadMs <= now;
    until = Math.min(until, resources || isNear ? next : next - leadMs);
    const coming = !resources && isNear ? bookedAt(one, next) : undefined;
    const early = coming && shortResource(coming, book(queue, {})) === undefined ? coming : undefined;
    if (early) book(queue, early);
    shares.push(resources ? { id, queue, resources } : { id, queue, resources: early, opensAt: next });
  }
  return { shares, until };
}

/**
 * The configuration that the scheduler works with. A queue with reservations becomes the parent of a leaf for each
 * that has capacity set aside, and of one for its other work, so lending and preemption need no rules of their own.
 */
export function withShares(config: QueueConfig, shares: Share[]): QueueConfig {
  const parents = new Set(config.queues.map(({ path }) => path.slice(0, path.lastIndexOf("."))));
  const reserved: NonNullable<QueueConfig["reserved"]> = {};
  const byQueue = new Map<string, Share[]>();
  for (const share of shares) if (!byQueue.get(share.queue)?.push(share)) byQueue.set(share.queue, [share]);
  const queues = config.queues.flatMap((host): QueueSpec[] => {
    const own = parents.has(host.path) ? undefined : byQueue.get(host.path);
    if (!own) return [host];
    const leaf = (name: string, settings: Partial<QueueSpec>): QueueSpec => ({
      ...host,
      path: `${host.path}.${name}`,
      maximum: WHOLE,
      userMaximum: undefined,
      reservable: undefined,
      partitions: {},
      sameInAllPartitions: false,
      ...settings,
    });
    const reservedLeaf = ({ id, resources, opensAt }: Share): QueueSpec =>
      leaf(resources ? `reservation-${id}` : NOT_STARTED, {
        capacity: resources ? amounts(resources) : NOTHING,
        reservation: { opensAt },
        userLimitFactor: undefined,
        minimumUserLimitPercent: 100,
        maxMasterShare: 1,
      });
    const leaves = own.map(reservedLeaf);
    reserved[host.path] = Object.fromEntries(
      own.map(({ id, opensAt }, at) => [id, { leaf: leaves[at]?.path ?? "", opensAt }]),
    );
    // Reservations are booked on nodes without a label, so in every other partition the rest has all of the queue.
    const partitions = Object.fromEntries(
      Object.entries(host.partitions).map(([label, share]) => [label, { ...share, capacity: WHOLE, maximum: WHOLE }]),
    );
    const rest = leaf(UNRESERVED, { capacity: WHOLE, partitions, sameInAllPartitions: true });
    return [{ ...host, childOrdering: "utilization" }, rest, ...new Map(leaves.map((one) => [one.path, one])).values()];
  });
  return queues.length === config.queues.length ? config : { ...config, queues, reserved };
}

function amounts(resources: Resources): Capacity {
  return Object.fromEntries(Object.entries(resources).map(([name, amount]) => [name, { amount }]));
}

/** The leaf of `withShares` that a job belongs to. After its reservation, that is the one for the rest of the queue. */
export function leafPathOf({ reserved }: QueueConfig, queue: string, reservation: string | undefined): string {
  const leaves = reserved && ownValue(reserved, queue);
  if (!leaves) return queue;
  return ownValue(leaves, reservation ?? "")?.leaf ?? `${queue}.${UNRESERVED}`;
}
