/**
 * Decides from beacons which shards a host should take or hand over. There is no election and no coordinator.
 *
 * Every host sends a beacon twice a second with the shards that it holds and may hold. Hosts that hear the same beacons
 * work out the same preferred host for each shard. A shard is free once its owner has released it, or has been silent for
 * `takeoverMs`. The preferred host then takes it at once, and any other only after a further wait, in case the preferred
 * one cannot. An owner hands a shard over when another host is preferred and has been up for a while.
 *
 * A host that is cut off from the bus hears no beacons either, and would think every shard free. So it counts another's
 * silence only while its own beacon keeps coming back.
 *
 * All of this is advice. The journal is the lock (journals/shard-store.ts), so a wrong decision costs time, never safety.
 */
import type { Beacon } from "../../protocol/frames.ts";
import type { ShardName } from "../../protocol/layout.ts";
import type { Timings } from "../ports.ts";

/** How many beacons may go missing before a host, or the bus, counts as gone. */
const MISSED_BEACONS = 3;

/** The last that any beacon said of a shard. */
interface Sighting {
  epoch: number;
  at: number;
  released: boolean;
}

export class Ownership {
  private readonly self: string;
  private readonly shards: readonly ShardName[];
  private readonly timings: Timings;
  private readonly hosts = new Map<string, { eligible: ShardName[]; since: number; at: number }>();
  private readonly sightings = new Map<ShardName, Sighting>();

  constructor(self: string, shards: readonly ShardName[], timings: Timings) {
    this.self = self;
    this.shards = shards;
    this.timings = timings;
  }

  heard(beacon: Beacon, now: number): void {
    const known = this.hosts.get(beacon.host);
    const since = known && this.isRecent(known.at, now) ? known.since : now;
    // The clock may have been set back, and a sighting in the future would put off a takeover.
    if (beacon.host === this.self && since === now)
      for (const sighting of this.sightings.values()) sighting.at = Math.min(sighting.at, now);
    this.hosts.set(beacon.host, { eligible: beacon.eligible, since, at: now });
    for (const [shard, epoch] of beacon.owned) this.sight(shard, { epoch, at: now, released: false });
    for (const [shard, epoch] of beacon.released) this.sight(shard, { epoch, at: now, released: true });
    for (const shard of beacon.opening) {
      this.sightings.set(shard, { epoch: this.epochOf(shard), at: now, released: false });
    }
    for (const [host, { at }] of this.hosts) if (!this.isRecent(at, now)) this.hosts.delete(host);
  }

  /** The highest epoch that any beacon has named, or 0. */
  epochOf(shard: ShardName): number {
    return this.sightings.get(shard)?.epoch ?? 0;
  }

  /** A host's own beacon is its probe of the bus. A pause of the process breaks the run just as an outage does. */
  hearingSince(now: number): number | undefined {
    const own = this.hosts.get(this.self);
    return own && this.isRecent(own.at, now) ? own.since : undefined;
  }

  shouldTake(shard: ShardName, now: number): boolean {
    const hearingSince = this.hearingSince(now);
    if (hearingSince === undefined) return false;
    const { beaconMs, takeoverMs } = this.timings;
    const sighting = this.sightings.get(shard);
    const freeAfterMs = sighting === undefined ? 2 * beaconMs : sighting.released ? 0 : takeoverMs;
    const headStartMs = this.preferredHost(shard, now) === this.self ? 0 : MISSED_BEACONS * beaconMs;
    return now - Math.max(sighting?.at ?? 0, hearingSince) >= freeAfterMs + headStartMs;
  }

  /** Only to a host that has been steady for a while, so that one that keeps crashing costs no outages. */
  shouldHandOver(shard: ShardName, now: number): boolean {
    const preferred = this.preferredHost(shard, now);
    if (preferred === undefined || preferred === this.self || this.hearingSince(now) === undefined) return false;
    const host = this.hosts.get(preferred);
    return host !== undefined && host.at - host.since >= 2 * this.timings.takeoverMs;
  }

  /** Every host that hears the same beacons deals the shards out in the same way. */
  private preferredHost(shard: ShardName, now: number): string | undefined {
    const candidates = [...this.hosts]
      .filter(([, { eligible, at }]) => eligible.includes(shard) && this.isRecent(at, now))
      .map(([host]) => host)
      .sort();
    return candidates[this.shards.indexOf(shard) % candidates.length];
  }

  private sight(shard: ShardName, sighting: Sighting): void {
    if (sighting.epoch >= this.epochOf(shard)) this.sightings.set(shard, sighting);
  }

  private isRecent(at: number, now: number): boolean {
    return Math.abs(now - at) <= MISSED_BEACONS * this.timings.beaconMs;
  }
}
