import { add, exceeded, fits, plus, type Vector } from "../../model/resource-vector.ts";
import type { Queue } from "../accounts.ts";
import type { ClusterState } from "../cluster-state.ts";
import type { Ask, Container, Node, Placement } from "../ledger.ts";
import { queueAtMaximum, wantedBy } from "../limits.ts";
import { sizesByQueue } from "./capture.ts";
import { keptSeatsOf, supposing } from "./constraints.ts";
import type { Cause, Eviction } from "./planning/evictions.ts";
import type { Mirror } from "./snapshot-tables.ts";
import { lacksOnlyRoom } from "./wants.ts";

/** An eviction in the scheduler's own terms. */
export interface Taking {
  cause: Cause;
  ask: Ask;
  victims: Container[];
  /** The seats to keep. */
  places: Placement[];
}

/** Checks a proposal's evictions against the present, one after another. Over several turns it errs towards sparing. */
export class Review {
  private readonly state: ClusterState;
  private readonly mirror: Mirror;
  private readonly idealOf: (queue: Queue) => Vector | undefined;
  /** By leaf: what is being taken back, and what is kept. */
  private readonly leaving: Map<Queue, Vector>;
  private readonly coming: Map<Queue, Vector>;

  constructor(state: ClusterState, mirror: Mirror, idealOf: (queue: Queue) => Vector | undefined) {
    this.state = state;
    this.mirror = mirror;
    this.idealOf = idealOf;
    this.leaving = sizesByQueue(mirror.warned);
    this.coming = sizesByQueue([...state.kept.seats()].map(({ ask }) => ask));
  }

  /** What is left of the eviction, or undefined if it no longer holds. The caller must act on what it gets. */
  check(eviction: Eviction): Taking | undefined {
    const taking = resolve(this.state, this.mirror, eviction);
    if (!taking || taking.victims.some(isProtected) || !this.isAboveGuarantee(taking)) return undefined;
    if (taking.places.length > 0 && !(this.isStillOwed(taking) && this.makesRoom(taking))) return undefined;
    sizesByQueue(taking.victims, this.leaving);
    sizesByQueue(
      taking.places.map(({ ask }) => ask),
      this.coming,
    );
    return taking;
  }

  /** Before each kill for another queue. What a gang or a master takes with it is part of that one kill. */
  private isAboveGuarantee({ cause, ask, victims }: Taking): boolean {
    const taken: Container[] = [];
    for (const victim of victims) {
      const { job, stake, shape } = victim;
      const isAlong = taken.some((one) => one.job === job && (job.isGang || one.terms.master));
      if (stake.queue && stake.queue !== ask.queue && cause !== "inside-queue" && !isAlong) {
        const used = plus(stake.queue.used, this.leaving.get(stake.queue) ?? [], -1);
        for (const one of taken) if (one.stake.queue === stake.queue) add(used, one.shape.counted, -1);
        const { guaranteed } = stake.queue;
        if (!shape.counted.some((amount, at) => amount > 0 && (used[at] ?? 0) > (guaranteed[at] ?? 0) + 1e-6))
          return false;
      }
      taken.push(victim);
    }
    return true;
  }

  private isStillOwed({ ask, places, victims }: Taking): boolean {
    const { kept } = this.state;
    const { queue, job } = ask;
    const unseated = (asks: Ask[]): number => asks.reduce((sum, one) => sum + one.count - kept.nodesOf(one).length, 0);
    const isWanted = job.isGang ? unseated(job.asks) === places.length : unseated([ask]) > 0;
    if (!queue || !isWanted || !lacksOnlyRoom(ask)) return false;
    if (victims.every(({ stake }) => stake.queue === queue)) return true;
    const used = plus(plus(queue.used, this.coming.get(queue) ?? []), this.leaving.get(queue) ?? [], -1);
    const [ideal, wanted] = [this.idealOf(queue) ?? [], wantedBy(ask)];
    const owed = wanted.map((_, at) =>
      queue.guaranteed[at] ? Math.max(queue.guaranteed[at], ideal[at] ?? 0) : Infinity,
    );
    return exceeded(used, wanted, owed) < 0;
  }

  /** Also spares those that are no longer needed, because others have ended meanwhile. */
  private makesRoom(taking: Taking): boolean {
    const { ask, places } = taking;
    const rooms = new Map<Node, Vector>();
    for (const { ask: member, node } of places) {
      const room = rooms.get(node) ?? roomAfterReclaims(node);
      add(room, member.shape.counted, -1);
      rooms.set(node, room);
    }
    for (const { node, shape } of taking.victims) add(rooms.get(node) ?? [], shape.counted, 1);
    const isRoomy = (node: Node): boolean =>
      places.every(
        (place) =>
          place.node !== node || place.ask.shape.counted.every((n, at) => n === 0 || (rooms.get(node)?.[at] ?? 0) >= 0),
      );
    if (![...rooms.keys()].every(isRoomy) || !this.areAllowed(taking)) return false;
    if (queueAtMaximum(ask.queue, wantedBy(ask)) || taking.victims.some(({ job, terms }) => job.isGang || terms.master))
      return true;
    const needed = taking.victims.toReversed().filter(({ node, shape }) => {
      const room = rooms.get(node);
      if (!room || !fits(shape.counted, room)) return true;
      add(room, shape.counted, -1);
      return false;
    });
    taking.victims = needed.reverse();
    return true;
  }

  private areAllowed({ ask, places, victims }: Taking): boolean {
    const { state } = this;
    if (!places.some((place) => place.ask.rules?.neighbourRules.length)) {
      return places.every((place) => state.mayRunOn(place.ask, place.node));
    }
    return supposing(state, keptSeatsOf(state, ask), victims, () => {
      const refusedAt = places.findIndex((place) => {
        if (!state.mayRunOn(place.ask, place.node)) return true;
        state.neighbours.count(place.ask.job, place.ask.spec, place.node, 1);
        return false;
      });
      for (const place of refusedAt < 0 ? places : places.slice(0, refusedAt)) {
        state.neighbours.count(place.ask.job, place.ask.spec, place.node, -1);
      }
      return refusedAt < 0;
    });
  }
}

/** Its job may have moved since the snapshot. */
function isProtected({ stake }: Container): boolean {
  return stake.queue?.spec.preemptionDisabled === true;
}

/** The node's free room once those that are being taken back have gone. */
export function roomAfterReclaims(node: Node): Vector {
  const room = [...node.free];
  if (node.reclaiming > 0)
    for (const { reclaimedFor, shape } of node.containers) if (reclaimedFor) add(room, shape.vector, 1);
  return room;
}

/** Leaves out victims that have ended or been warned since. Undefined if the beneficiary or one of its nodes is gone. */
export function resolve(state: ClusterState, mirror: Mirror, eviction: Eviction): Taking | undefined {
  const { cause, beneficiary } = eviction;
  const ask = beneficiary && state.askOf(beneficiary);
  if (!ask || ask.count === 0) return undefined;
  const places = eviction.places.flatMap((place) => {
    const member = state.askOf({ job: ask.job.id, ask: place.ask });
    const node = state.nodes.get(mirror.nodeNames.keys[place.node] ?? "");
    return member && node ? [{ ask: member, node }] : [];
  });
  const victims = eviction.victims.flatMap((id) => {
    const container = state.containers.get(id);
    return container && !container.reclaimedFor && !container.opportunistic ? [container] : [];
  });
  return places.length === eviction.places.length ? { cause, ask, victims, places } : undefined;
}
