import { formatDuration } from "../../model/duration.ts";
import { HeddleError } from "../../model/errors.ts";
import type { Findings, Place } from "../text/findings.ts";
import { closest } from "../text/spelling.ts";
import { parseDurationMs } from "../values/duration.ts";
import { splitList } from "./acl.ts";

/** Where in a document a value stands. */
export class Cursor {
  readonly findings: Findings;
  readonly path: string[];
  private readonly locate: (path: string[]) => Place;

  constructor(findings: Findings, locate: (path: string[]) => Place, path: string[] = []) {
    this.findings = findings;
    this.locate = locate;
    this.path = path;
  }

  get place(): Place {
    return this.locate(this.path);
  }

  into(key: string): Cursor {
    return new Cursor(this.findings, this.locate, [...this.path, key]);
  }

  /** Records what `read` refuses, and goes on with `fallback`. */
  attempt<T>(read: () => T, fallback: T): T {
    try {
      return read();
    } catch (error) {
      if (!(error instanceof HeddleError)) throw error;
      this.findings.error(
        this.place,
        this.path.length > 0 ? `${this.path.join(".")}: ${error.message}` : error.message,
      );
      return fallback;
    }
  }
}

/** Turns one setting into its written form and back. `base` is the value that holds when nothing is written. */
export interface Codec<T> {
  read(written: unknown, at: Cursor, base: T): T;
  write(value: T, base: T): unknown;
}

/** A setting that is one piece of text, which the XML reader can use as well. */
export interface Scalar<T> extends Codec<T> {
  parse(text: string): T;
}

export function invalid(message: string): never {
  throw new HeddleError("invalid", message);
}

export function textOf(written: unknown): string {
  if (typeof written === "object" && written !== null) invalid("give one value, not a list or a map");
  return String(written ?? "").trim();
}

export function isBlank(written: unknown): boolean {
  return written === undefined || written === null || (typeof written === "string" && /^(null|~|)$/.test(written));
}

export function entriesOf(written: unknown): [string, unknown][] {
  if (isBlank(written)) return [];
  if (written instanceof Map) return Array.from(written, ([key, value]) => [textOf(key), value]);
  if (typeof written === "object" && written !== null && !Array.isArray(written)) return Object.entries(written);
  return invalid(
    `give a map of names and values, not ${Array.isArray(written) ? "a list" : `"${String(written).slice(0, 60)}"`}`,
  );
}

export function scalar<T>(parse: (text: string) => T, write: (value: T) => unknown = (value) => value): Scalar<T> {
  return { parse, read: (written) => parse(textOf(written)), write };
}

export function parseNumber(text: string): number | undefined {
  const value = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?[fd]?$/i.test(text) ? Number.parseFloat(text) : Number.NaN;
  return Number.isFinite(value) ? value : undefined;
}

export function number(least: number, most = Infinity, whole = false): Scalar<number> {
  return scalar((text) => {
    const value = parseNumber(text);
    if (value !== undefined && value >= least && value <= most && (!whole || Number.isSafeInteger(value))) return value;
    const range = most < Infinity ? ` from ${least} to ${most}` : least > -Infinity ? ` of at least ${least}` : "";
    return invalid(`"${text}" is not a ${whole ? "whole " : ""}number${range}`);
  });
}

export const text = scalar((written) => written);
export const count = number(0, Infinity, true);
export const integer = number(-Infinity, Infinity, true);
export const duration = scalar(parseDurationMs, (ms) => formatDuration(ms));
export const percentage = scalar((written) => number(0, 100).parse(written.replace(/\s*%$/, "")));

/** 0.25 or 25%. */
export const fraction = scalar(
  (written) => {
    const value = written.endsWith("%") ? (parseNumber(written.slice(0, -1).trim()) ?? -1) / 100 : parseNumber(written);
    return value !== undefined && value >= 0 && value <= 1
      ? value
      : invalid(`"${written}" is not a share; give 0 to 1, or 0% to 100%`);
  },
  (value) => (Math.round(value * 100) / 100 === value ? `${Math.round(value * 100)}%` : value),
);

export const flag = scalar((written) => {
  if (/^(true|yes|on)$/i.test(written)) return true;
  return /^(false|no|off)$/i.test(written) ? false : invalid(`"${written}" is not true or false`);
});

/** In any letter case. */
export function oneOf<const T extends string>(...choices: T[]): Scalar<T> {
  return scalar(
    (written) =>
      choices.find((choice) => choice.toLowerCase() === written.toLowerCase()) ??
      invalid(`"${written}" is not one of ${choices.join(", ")}`),
  );
}

/** `none` lifts a limit that would be inherited. */
export function optional<T>(codec: Codec<T>, empty?: T): Codec<T | undefined> {
  return {
    read: (written, at, base) =>
      isBlank(written) || written === "none" ? undefined : codec.read(written, at, (base ?? empty) as T),
    write: (value, base) => (value === undefined ? "none" : codec.write(value, (base ?? empty) as T)),
  };
}

export const words: Codec<string[]> = {
  read: (written) => (Array.isArray(written) ? written.map(textOf) : splitList(textOf(written))),
  write: (value) => value,
};

export function listOf<T>(codec: Codec<T>, base: T): Codec<T[]> {
  return {
    read(written, at) {
      if (isBlank(written)) return [];
      if (!Array.isArray(written)) return invalid("give a list");
      return written.map((item, index) => {
        const here = at.into(String(index));
        return here.attempt(() => codec.read(item, here, base), base);
      });
    },
    write: (items) => items.map((item) => codec.write(item, base)),
  };
}

export function mapOf<T>(codec: Codec<T>, base: T): Codec<Record<string, T>> {
  return {
    read: (written, at) =>
      Object.fromEntries(
        entriesOf(written).map(([name, item]) => {
          const here = at.into(name);
          return [name, here.attempt(() => codec.read(item, here, base), base)];
        }),
      ),
    write: (items) => new Map(Object.entries(items).map(([name, item]) => [name, codec.write(item, base)])),
  };
}

export type Fields<T> = { [Name in keyof T]?: Codec<T[Name]> };

export interface Shape<T> extends Codec<T> {
  keys: string[];
  write(value: T, base: T): Map<string, unknown>;
}

/**
 * A map with fixed keys, which are the fields' names less a closing `Ms`. Only what differs from the base is written.
 * `others` are keys that the caller reads itself.
 */
export function shape<T extends object>(fields: Fields<T>, others: string[] = []): Shape<T> {
  const byKey = new Map(Object.keys(fields).map((name) => [name.replace(/Ms$/, ""), name as keyof T]));
  const codecOf = (name: keyof T): Codec<T[keyof T]> => fields[name] as Codec<T[keyof T]>;
  return {
    keys: [...byKey.keys()],
    read(written, at, base) {
      const value = { ...base };
      for (const [key, item] of entriesOf(written)) {
        const [name, here] = [byKey.get(key), at.into(key)];
        if (name) value[name] = here.attempt(() => codecOf(name).read(item, here, base[name]), base[name]);
        else if (!others.includes(key)) here.attempt(() => refuseKey(key, [...byKey.keys(), ...others]), undefined);
      }
      return value;
    },
    write(value, base) {
      const changed = [...byKey].filter(([, name]) => !same(value[name], base[name]));
      return new Map(changed.map(([key, name]) => [key, codecOf(name).write(value[name], base[name])]));
    },
  };
}

function refuseKey(key: string, known: string[]): never {
  const meant = closest(key, known);
  const hint = meant
    ? `did you mean ${meant}?`
    : known.length < 12
      ? `there are ${known.join(", ")}`
      : "see docs/queues.md";
  return invalid(`there is no such setting here; ${hint}`);
}

/** Deep equality, in which an absent field equals an undefined one. */
export function same(one: unknown, other: unknown): boolean {
  if (one === other) return true;
  if (typeof one !== "object" || typeof other !== "object" || one === null || other === null) return false;
  const [ones, others] = [new Map(Object.entries(one)), new Map(Object.entries(other))];
  return [...new Set([...ones.keys(), ...others.keys()])].every((key) => same(ones.get(key), others.get(key)));
}
