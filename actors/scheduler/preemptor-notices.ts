import { fits } from "../../src/model/resource-vector.ts";
import type { Effects } from "../../src/runtime/actor.ts";
import type { ClusterState } from "../../src/scheduling/cluster-state.ts";
import type { Ask, Container, Node } from "../../src/scheduling/ledger.ts";
import { isEarly, limitOn } from "../../src/scheduling/limits.ts";
import type { Cause } from "../../src/scheduling/preemption/planning/evictions.ts";
import { roomAfterReclaims, type Taking } from "../../src/scheduling/preemption/review.ts";
import type { Mirror } from "../../src/scheduling/preemption/snapshot-tables.ts";

/** Who took the room and why, as the victim's status gives it. */
export function explain({ cause, ask: { job, queue } }: Pick<Taking, "cause" | "ask">): string {
  const { user, queue: path, reservation } = job.standing;
  const reasons: Record<Cause, string> = {
    guarantee: queue?.spec.reservation
      ? `reservation ${reservation} in ${path} was due`
      : `${path} was below its guarantee`,
    hold: `${path} was below its share, and held this node`,
    balance: `${path} had less than its part of the idle room`,
    "inside-queue": `it goes first in ${path}, by priority or user limit`,
  };
  return `its room went to job ${job.id} of ${user}, as ${reasons[cause]}`;
}

/** The warnings that are out, with the room kept for them. It withdraws those that nobody needs any more. */
export class Notices {
  private readonly effects: Effects;
  private readonly state: ClusterState;
  private readonly mirror: Mirror;
  /** For each ask, the takings that make room for one of its containers, or for its gang. */
  private readonly byAsk = new Map<Ask, Pick<Taking, "victims" | "places">[]>();
  /** Only the application knows whether a warning can be withdrawn. It answers if it has. */
  private reprieved = new WeakSet<Container>();

  constructor(effects: Effects, state: ClusterState, mirror: Mirror) {
    this.effects = effects;
    this.state = state;
    this.mirror = mirror;
  }

  give(taking: Taking): void {
    const { state, effects } = this;
    const { cause, ask, victims, places } = taking;
    // Where the room is free already, the scheduler has reasons of its own not to place it.
    const isClearing = victims.length > 0 || places.some(({ node }) => node.reclaiming > 0);
    if (!isClearing && !isEarly(ask.queue)) return;
    for (const place of places) state.kept.add(place.node, place.ask);
    if (places.length > 0 && victims.length > 0) this.remember(ask, taking);
    const { graceMs, balanceGraceMs } = state.config.preemption;
    const terms = { graceMs: cause === "balance" ? balanceGraceMs : graceMs, message: explain(taking) };
    for (const victim of victims) {
      const { id, job } = victim;
      const beneficiary = { job: ask.job.id, ask: (places.find(({ node }) => node === victim.node)?.ask ?? ask).id };
      state.markReclaimed(victim, beneficiary);
      this.reprieved.delete(victim);
      effects.send(effects.layout.jobShard(job.id), `reclaim/${id}`, {
        kind: "reclaim",
        id,
        job: job.id,
        beneficiary,
        ...terms,
      });
    }
    const makesRoom = ({ node }: Container): boolean => fits(ask.shape.counted, roomAfterReclaims(node));
    if (places.length === 0 && victims.some(makesRoom)) this.holdFor(ask);
  }

  withdraw(victims: Iterable<Container>): void {
    for (const victim of victims) {
      if (this.reprieved.has(victim) || !this.mirror.warned.has(victim)) continue;
      this.reprieved.add(victim);
      const { id, job } = victim;
      this.effects.send(this.effects.layout.jobShard(job.id), `reclaim/${id}`, { kind: "reprieve", id, job: job.id });
    }
  }

  /** Withdraws the takings beyond what their asks still want, first those whose seats have been given up. */
  withdrawNeedless(): void {
    const { warned } = this.mirror;
    for (const [ask, all] of this.byAsk) {
      if (all.length <= ask.count && warned.size > 0) continue;
      const seated = new Set(this.state.kept.nodesOf(ask));
      const hasSeat = ({ places }: Pick<Taking, "places">): number =>
        Number(places.some(({ node }) => seated.has(node)));
      const open = all.filter(({ victims }) => victims.some((victim) => warned.has(victim)));
      for (const { victims } of open.sort((a, b) => hasSeat(b) - hasSeat(a)).splice(ask.count)) this.withdraw(victims);
      if (open.length > 0) this.byAsk.set(ask, open);
      else this.byAsk.delete(ask);
    }
  }

  /** The applications saved whom each reclaim is for, so a new scheduler can go on keeping the room. */
  restore(): void {
    const { state } = this;
    const groups = new Map<Ask, Map<Node, Container[]>>();
    this.reprieved = new WeakSet();
    this.byAsk.clear();
    for (const victim of state.config.preemption.policy === "proportional" ? [] : this.mirror.warned) {
      const ask = victim.reclaimedFor && state.askOf(victim.reclaimedFor);
      const byNode = (ask && groups.get(ask)) ?? new Map<Node, Container[]>();
      byNode.set(victim.node, [...(byNode.get(victim.node) ?? []), victim]);
      if (ask) groups.set(ask, byNode);
      else this.withdraw([victim]);
    }
    for (const [ask, byNode] of groups) {
      for (const node of byNode.keys()) {
        const isWanted = (): boolean => state.kept.nodesOf(ask).length < ask.count;
        while (isWanted() && state.mayRunOn(ask, node) && fits(ask.shape.counted, roomAfterReclaims(node)))
          state.kept.add(node, ask);
      }
      this.remember(ask, { victims: [...byNode.values()].flat(), places: [] });
    }
  }

  /** As YARN's reservation would. Without it a victim that is first in line takes the room back, for ever. */
  private holdFor(ask: Ask): void {
    const { holds } = this.state;
    const leaf = ask.stake.queue;
    if (leaf && !leaf.hold && holds.isDue(leaf) && !limitOn(ask)) holds.place(ask, leaf);
  }

  private remember(ask: Ask, taking: Pick<Taking, "victims" | "places">): void {
    if (!this.byAsk.get(ask)?.push(taking)) this.byAsk.set(ask, [taking]);
  }
}
