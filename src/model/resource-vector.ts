/**
 * The arithmetic of resources. People and the wire name their amounts (`Resources`); code that calculates turns them into
 * a `Vector` with `Dimensions`, and uses the functions here.
 */

import type { Resources } from "./resources.ts";

/** Resources by dimension. Entries beyond its length are zero. */
export type Vector = number[];

export const MEMORY = 0;
export const VCORES = 1;

/** Fractions of a total are not exact, and must not cost a queue its last container. */
export const TOLERANCE = 1e-6;

export function zero(): Vector {
  return [0, 0];
}

/** Adds in place; a negative `factor` subtracts. */
export function add(total: Vector, more: Vector, factor: number): void {
  while (total.length < more.length) total.push(0);
  for (let at = 0; at < more.length; at++) total[at] = (total[at] ?? 0) + (more[at] ?? 0) * factor;
}

export function plus(a: Vector, b: Vector, factor = 1): Vector {
  const sum = [...a];
  add(sum, b, factor);
  return sum;
}

export function minus(a: Vector, b: Vector): Vector {
  return plus(a, b, -1);
}

/** Rounds towards zero. */
export function times(vector: Vector, factor: number): Vector {
  return vector.map((amount) => Math.trunc(amount * factor));
}

export function atLeastZero(vector: Vector): Vector {
  return vector.map((amount) => Math.max(0, amount));
}

export function minEach(a: Vector, b: Vector): Vector {
  const least = [...a];
  lower(least, b);
  return least;
}

/** Overwrites `target` in place. */
export function assign(target: Vector, source: Vector): void {
  if (target.length > source.length) target.length = source.length;
  for (let at = 0; at < source.length; at++) target[at] = source[at] ?? 0;
}

export function isZero(vector: Vector): boolean {
  return vector.every((amount) => amount === 0);
}

export function isEqual(a: Vector, b: Vector): boolean {
  for (let at = 0; at < Math.max(a.length, b.length); at++) if ((a[at] ?? 0) !== (b[at] ?? 0)) return false;
  return true;
}

/** How often `wanted` goes into `available`. */
export function timesIn(wanted: Vector, available: Vector): number {
  let count = Number.POSITIVE_INFINITY;
  for (let at = 0; at < wanted.length; at++) {
    const amount = wanted[at] ?? 0;
    if (amount > 0) count = Math.min(count, Math.floor(((available[at] ?? 0) + TOLERANCE) / amount));
  }
  return Math.max(0, count);
}

/** A dimension that is not wanted fits even where the available amount is negative. */
export function fits(wanted: Vector, available: Vector): boolean {
  for (let at = 0; at < wanted.length; at++) {
    const amount = wanted[at] ?? 0;
    if (amount > 0 && amount > (available[at] ?? 0)) return false;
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
