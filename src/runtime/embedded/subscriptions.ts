import type { Cancel } from "../ports.ts";

const MOST_REMEMBERED = 50_000;

/** Subscribers by pattern, for buses that route in process. */
export class Subscriptions<T> {
  private readonly exact = new Map<string, Set<T>>();
  private readonly wild = new Map<string, Set<T>>();
  /** Where `*` stands in the patterns seen so far. Each pattern has at most one. */
  private readonly wildPositions = new Set<number>();
  private readonly matches = new Map<string, T[]>();

  add(pattern: string, subscriber: T): Cancel {
    const position = pattern.split(".").indexOf("*");
    if (position >= 0) this.wildPositions.add(position);
    const table = position < 0 ? this.exact : this.wild;
    const subscribers = table.get(pattern) ?? new Set();
    table.set(pattern, subscribers.add(subscriber));
    this.matches.clear();
    return () => {
      this.matches.clear();
      if (subscribers.delete(subscriber) && subscribers.size === 0) table.delete(pattern);
    };
  }

  /** Each subscriber once. */
  matching(subject: string): readonly T[] {
    let found = this.matches.get(subject);
    if (found) return found;
    found = [...new Set(this.search(subject))];
    if (this.matches.size >= MOST_REMEMBERED) this.matches.clear();
    this.matches.set(subject, found);
    return found;
  }

  private search(subject: string): T[] {
    const found = [...(this.exact.get(subject) ?? [])];
    if (this.wild.size === 0) return found;
    const tokens = subject.split(".");
    for (const position of this.wildPositions) {
      if (position < tokens.length) found.push(...(this.wild.get(tokens.with(position, "*").join(".")) ?? []));
    }
    return found;
  }
}
