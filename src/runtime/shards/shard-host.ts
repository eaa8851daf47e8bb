import { packVersioned } from "../../protocol/codec.ts";
import { type Beacon, readFrame } from "../../protocol/frames.ts";
import type { Layout, Peer, ShardName, Subjects } from "../../protocol/layout.ts";
import type { ActorSystem } from "../actor.ts";
import { ShardStore } from "../journals/shard-store.ts";
import type { Cancel, World } from "../ports.ts";
import { Ownership } from "./ownership.ts";
import { Shard } from "./shard.ts";
import type { ShardHome } from "./shard-home.ts";

/** An agent whose frame crashed a shard is not heard for this long, so that it cannot keep the shard down. */
const QUARANTINE_MS = 60_000;

export interface HostIdentity {
  /** Different for every start of every thread. Hosts are dealt shards in the order of these. */
  host: string;
  manager: string;
  /** The shards that this host may hold. */
  eligible: ShardName[];
  /** No other host can hold them, so it need not listen before it takes them. */
  alone: boolean;
  /** The host cannot go on, and has stopped. */
  failed?(cause: string): void;
  /** Is told of each beacon, to repeat it while this thread is too busy to. See beacon-relay.ts. */
  announced?(beacon: Beacon): void;
}

/** Runs shards on one thread: takes them over, announces them, and gives them up. */
export class ShardHost implements ShardHome {
  readonly world: World;
  readonly layout: Layout;
  readonly subjects: Subjects;
  readonly actorSystem: ActorSystem;
  malformedFrames = 0;
  private readonly identity: HostIdentity;
  private readonly ownership: Ownership;
  private readonly shards = new Map<ShardName, Shard>();
  private readonly opening = new Map<ShardName, ShardStore>();
  /** The shards that took so long to open that evening out the load is not worth another such outage. */
  private readonly costlyToMove = new Set<ShardName>();
  private readonly quarantinedUntil = new Map<Peer, number>();
  private readonly unsubscribe: Cancel;
  /** The shards that have crashed since the last tick, which announces them as released. */
  private readonly crashes: Beacon["released"] = [];
  private cancelTick: Cancel | undefined;
  private attempts = 0;

  constructor(world: World, layout: Layout, subjects: Subjects, identity: HostIdentity, actorSystem: ActorSystem) {
    this.world = world;
    this.layout = layout;
    this.subjects = subjects;
    this.identity = identity;
    this.actorSystem = actorSystem;
    this.ownership = new Ownership(identity.host, layout.shards, world.timings);
    this.unsubscribe = world.bus.subscribe(subjects.beacons, (bytes, subject) => {
      const frame = readFrame(bytes);
      if (frame?.kind === "beacon") this.onBeacon(frame);
      else this.malformed(subject);
    });
    this.tick();
  }

  hearingSince(): number | undefined {
    return this.ownership.hearingSince(this.world.clock.now());
  }

  malformed(subject: string): void {
    this.malformedFrames++;
    // At powers of two, so that a flood of frames is not also a flood of lines.
    if (Number.isInteger(Math.log2(this.malformedFrames))) {
      this.world.log.warn({ subject, count: this.malformedFrames }, "dropped a malformed frame");
    }
  }

  /** Only this shard starts again from its journal. The others on the thread go on. */
  crashed(name: ShardName, error: unknown, agent?: Peer): void {
    const released = this.owned().filter(([shard]) => shard === name);
    this.close(name);
    const cause = error instanceof Error ? error.stack : String(error);
    this.world.log.error({ shard: name, agent, cause }, "a shard crashed, and starts again from its journal");
    if (agent) this.quarantinedUntil.set(agent, this.world.clock.now() + QUARANTINE_MS);
    // With the next tick, so that a shard that keeps crashing does not spin.
    this.crashes.push(...released);
  }

  isQuarantined(agent: Peer): boolean {
    return this.quarantinedUntil.size > 0 && this.world.clock.now() < (this.quarantinedUntil.get(agent) ?? 0);
  }

  /** Tells the other hosts, so that they take over at once. */
  stop(): void {
    this.cancelTick?.();
    this.unsubscribe();
    const released = this.owned();
    for (const shard of this.identity.eligible) this.close(shard);
    this.announce(released, []);
  }

  private tick(): void {
    const now = this.world.clock.now();
    const released = this.owned().filter(
      ([shard]) => !this.costlyToMove.has(shard) && this.ownership.shouldHandOver(shard, now),
    );
    for (const [shard] of released) this.close(shard);
    this.takeFreeShards();
    this.announce([...released, ...this.crashes.splice(0)]);
    this.cancelTick = this.world.clock.after(this.world.timings.beaconMs, () => this.tick());
  }

  private onBeacon(beacon: Beacon): void {
    this.ownership.heard(beacon, this.world.clock.now());
    for (const [name, epoch] of beacon.owned) {
      if (epoch > (this.shards.get(name)?.epoch ?? epoch)) this.drop(name, `${beacon.manager} has taken it`);
      for (const shard of this.shards.values()) shard.meet(name, epoch);
    }
    if (beacon.host !== this.identity.host) this.yieldTo(beacon);
    if (beacon.released.length === 0) return;
    const opening = this.opening.size;
    this.takeFreeShards();
    if (this.opening.size > opening) this.announce([]);
  }

  /** Stops replaying a shard that turns out to have a live owner, who would otherwise lose it to the takeover. */
  private yieldTo({ manager, owned, building = [] }: Beacon): void {
    for (const [name, epoch] of [...owned, ...building]) {
      if (this.opening.get(name)?.epoch !== 0 || epoch < this.ownership.epochOf(name)) continue;
      this.world.log.info({ shard: name, owner: manager }, "left a shard to its owner");
      this.close(name);
    }
  }

  private takeFreeShards(): void {
    const now = this.world.clock.now();
    for (const shard of this.identity.eligible) {
      if (this.shards.has(shard) || this.opening.has(shard)) continue;
      if (this.identity.alone || this.ownership.shouldTake(shard, now)) this.open(shard);
    }
  }

  private open(name: ShardName): void {
    const { clock, timings } = this.world;
    const begunAt = clock.now();
    const store = new ShardStore(this.world, this.layout, name, this.actorSystem.recovery, {
      taken: () => this.announce([]),
      opened: () => {
        this.startShard(name, store);
        if (clock.now() - begunAt > 2 * timings.takeoverMs) this.costlyToMove.add(name);
        else this.costlyToMove.delete(name);
      },
      lost: (cause) => this.drop(name, cause),
      refused: (cause) => {
        this.stop();
        this.identity.failed?.(cause);
      },
    });
    this.opening.set(name, store);
    store.open(`${this.identity.host}#${++this.attempts}`);
  }

  private startShard(name: ShardName, store: ShardStore): void {
    let shard: Shard;
    try {
      shard = new Shard(name, this, store);
    } catch (error) {
      this.crashed(name, error);
      return;
    }
    this.opening.delete(name);
    this.shards.set(name, shard);
    this.world.log.info({ shard: name, epoch: store.epoch }, "took a shard");
    for (const peer of this.layout.shards) {
      const epoch = this.ownership.epochOf(peer);
      if (epoch > 0) shard.meet(peer, epoch);
    }
    this.announce([]);
  }

  private drop(shard: ShardName, cause: string): void {
    this.world.log.warn({ shard, cause }, "gave up a shard");
    this.close(shard);
  }

  private close(shard: ShardName): void {
    (this.shards.get(shard) ?? this.opening.get(shard))?.close();
    this.shards.delete(shard);
    this.opening.delete(shard);
  }

  private owned(): Beacon["owned"] {
    return Array.from(this.shards, ([name, shard]) => [name, shard.epoch]);
  }

  private announce(released: Beacon["released"], eligible = this.identity.eligible): void {
    const { host, manager } = this.identity;
    const opening = [...this.opening.keys()];
    const beacon: Beacon = { kind: "beacon", host, manager, eligible, owned: this.owned(), opening, released };
    if (this.malformedFrames > 0) beacon.malformed = this.malformedFrames;
    const building = [...this.opening].filter(([, { epoch }]) => epoch > 0);
    if (building.length > 0) beacon.building = building.map(([name, { epoch }]) => [name, epoch]);
    this.world.bus.publish(this.subjects.beacons, packVersioned(beacon));
    this.identity.announced?.(beacon);
  }
}
