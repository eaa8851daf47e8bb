import type { Resources } from "../model/resources.ts";

/** Resources by dimension, for the hot path. Entries beyond its length are zero. */
export type Vector = number[];

export const MEMORY = 0;
export const VCORES = 1;

/** Fractions of a total are not exact, and must not cost a queue its last container. */
const TOLERANCE = 1e-6;

export function zero(): Vector {
  return [0, 0];
}

/** Adds in place; a negative `times` subtracts. */
export function add(total: Vector, more: Vector, times: number): void {
  while (total.length < more.length) total.push(0);
  for (let at = 0; at < more.length; at++) total[at] = (total[at] ?? 0) + (more[at] ?? 0) * times;
}

export function plus(a: Vector, b: Vector, times = 1): Vector {
  const sum = [...a];
  add(sum, b, times);
  return sum;
}

export function isZero(vector: Vector): boolean {
  return vector.every((amount) => amount === 0);
}

export function isEqual(a: Vector, b: Vector): boolean {
  for (let at = 0; at < Math.max(a.length, b.length); at++) if ((a[at] ?? 0) !== (b[at] ?? 0)) return false;
  return true;
}

/** How often `wanted` goes into `room`. */
export function timesIn(wanted: Vector, room: Vector): number {
  let times = Number.POSITIVE_INFINITY;
  for (let at = 0; at < wanted.length; at++) {
    const amount = wanted[at] ?? 0;
    if (amount > 0) times = Math.min(times, Math.floor(((room[at] ?? 0) + TOLERANCE) / amount));
  }
  return Math.max(0, times);
}

/** A dimension that is not wanted fits even where the room is negative. */
export function fits(wanted: Vector, room: Vector): boolean {
  for (let at = 0; at < wanted.length; at++) {
    const amount = wanted[at] ?? 0;
    if (amount > 0 && amount > (room[at] ?? 0)) return false;
  }
  return true;
}

/** The first dimension in which `used` and `wanted` together pass the limit, or -1. */
export function exceeded(used: Vector, wanted: Vector, limit: Vector): number {
  for (let at = 0; at < wanted.length; at++) {
    const amount = wanted[at] ?? 0;
    if (amount > 0 && (used[at] ?? 0) + amount > (limit[at] ?? 0) + TOLERANCE) return at;
  }
  return -1;
}

/** The largest of `used` over `whole`, among the dimensions that `whole` has. */
export function dominantShare(used: Vector, whole: Vector): number {
  let share = 0;
  for (let at = 0; at < used.length; at++) {
    const amount = whole[at] ?? 0;
    if (amount > 0) share = Math.max(share, (used[at] ?? 0) / amount);
  }
  return share;
}

/** Lowers each entry of `least` to that of `other`. */
export function lower(least: Vector, other: Vector): void {
  for (let at = 0; at < least.length; at++) least[at] = Math.min(least[at] ?? 0, other[at] ?? 0);
}

/** Raises each entry of `most` to that of `other`. */
export function raise(most: Vector, other: Vector): void {
  for (let at = 0; at < other.length; at++) most[at] = Math.max(most[at] ?? 0, other[at] ?? 0);
}

/** Gives each resource name a dimension for good. Ask `isKnown` first about a name that comes from a job. */
export class Dimensions {
  readonly names = ["memory", "vcores"];
  private readonly indexes = new Map(this.names.map((name, index) => [name, index]));

  /** A job may always name GPUs, so that the demand for them is reported before the first such node joins. */
  isKnown(name: string): boolean {
    return this.indexes.has(name) || name === "gpu";
  }

  /** The names of which there is some amount, and which are not known. */
  unknownIn(resources: Resources): string[] {
    const unknown: string[] = [];
    for (const name in resources) if (resources[name] !== 0 && !this.isKnown(name)) unknown.push(name);
    return unknown;
  }

  indexOf(name: string): number {
    let index = this.indexes.get(name);
    if (index === undefined) {
      index = this.names.push(name) - 1;
      this.indexes.set(name, index);
    }
    return index;
  }

  vectorOf(resources: Resources): Vector {
    const vector = zero();
    for (const name in resources) {
      const amount = resources[name] ?? 0;
      if (amount === 0) continue;
      const index = this.indexOf(name);
      while (vector.length <= index) vector.push(0);
      vector[index] = amount;
    }
    return vector;
  }

  resourcesOf(vector: ArrayLike<number>): Resources {
    const resources: Resources = {};
    for (const [index, name] of this.names.entries()) {
      const amount = vector[index] ?? 0;
      if (amount !== 0 || index <= VCORES) resources[name] = amount;
    }
    return resources;
  }
}
