import protobuf, { type Reader, type Writer } from "protobufjs/minimal.js";

const WIRE = { varint: 0, bytes: 2, fixed32: 5 };
const DEEPEST_NESTING = 32;

/** How one value is read and written. */
export interface Kind<T> {
  wire: number;
  read(reader: Reader, depth: number): T;
  write(writer: Writer, value: T): void;
}

export interface Schema<T> extends Kind<T> {
  decode(bytes: Uint8Array, depth?: number): T;
  encode(value: T): Buffer;
}

export type ValueOf<K> = K extends Kind<infer T> ? T : never;
type Field = readonly [number, Kind<unknown>] | readonly [number, Kind<unknown>, "list"];
/** Any field may be missing, and fields that the table leaves out are skipped. */
type Fields<Table extends Record<string, Field>> = {
  [Name in keyof Table]?: Table[Name][2] extends "list" ? ValueOf<Table[Name][1]>[] : ValueOf<Table[Name][1]>;
};

function scalar<T>(wire: number, read: (from: Reader) => T, write: (to: Writer, value: T) => unknown): Kind<T> {
  return { wire, read, write };
}

function readInt64(reader: Reader): number {
  const { high, low } = reader.int64();
  return high * 2 ** 32 + (low >>> 0);
}

export const int32 = scalar(
  WIRE.varint,
  (from) => from.int32(),
  (to, value) => to.int32(value),
);
export const uint32 = scalar(
  WIRE.varint,
  (from) => from.uint32(),
  (to, value) => to.uint32(value),
);
export const sint32 = scalar(
  WIRE.varint,
  (from) => from.sint32(),
  (to, value) => to.sint32(value),
);
/** Exact up to 2^53. */
export const int64 = scalar(WIRE.varint, readInt64, (to, value) => to.int64(Math.trunc(value)));
export const bool = scalar(
  WIRE.varint,
  (from) => from.bool(),
  (to, value) => to.bool(value),
);
export const float = scalar(
  WIRE.fixed32,
  (from) => from.float(),
  (to, value) => to.float(value),
);
export const bytes = scalar<Uint8Array>(
  WIRE.bytes,
  (from) => from.bytes(),
  (to, value) => to.bytes(value),
);
export const text = scalar(
  WIRE.bytes,
  (from) => Buffer.from(from.bytes()).toString(),
  (to, value) => to.string(value),
);

export function enumeration<const Name extends string>(numbers: Record<Name, number>): Kind<Name> {
  const names = new Map((Object.keys(numbers) as Name[]).map((name) => [numbers[name], name]));
  return {
    wire: WIRE.varint,
    read(reader) {
      const number = reader.int32();
      const name = names.get(number);
      if (name === undefined) throw new Error(`${number} is none of ${[...names.values()].join(", ")}`);
      return name;
    },
    write: (writer, name) => void writer.int32(numbers[name]),
  };
}

/** Refers to a message that is not defined yet, as one that contains itself must. */
export function nested<T>(schema: () => Schema<T>): Kind<T> {
  return {
    wire: WIRE.bytes,
    read: (reader, depth) => schema().read(reader, depth),
    write: (writer, value) => schema().write(writer, value),
  };
}

/** A message from a table of `name: [number, kind]`. Its TypeScript type follows from the table. */
export function message<const Table extends Record<string, Field>>(table: Table): Schema<Fields<Table>> {
  const fields = Object.entries(table).map(([name, [number, kind, list]]) => ({ name, number, kind, list }));
  const byNumber = new Map(fields.map((field) => [field.number, field]));

  function decode(encoded: Uint8Array, depth = 0): Fields<Table> {
    if (depth > DEEPEST_NESTING) throw new Error("messages are nested too deeply");
    const reader = protobuf.Reader.create(encoded);
    const value: Record<string, unknown> = {};
    while (reader.pos < reader.len) {
      const tag = reader.uint32();
      const field = byNumber.get(tag >>> 3);
      if (!field) reader.skipType(tag & 7);
      else if ((tag & 7) !== field.kind.wire) throw new Error(`the field ${field.name} has the wrong type`);
      else if (!field.list) value[field.name] = field.kind.read(reader, depth);
      else {
        value[field.name] ??= [];
        (value[field.name] as unknown[]).push(field.kind.read(reader, depth));
      }
    }
    return value as Fields<Table>;
  }

  function writeFields(writer: Writer, value: Record<string, unknown>): Writer {
    for (const { name, number, kind, list } of fields) {
      if (value[name] === undefined) continue;
      for (const item of list ? (value[name] as unknown[]) : [value[name]]) {
        kind.write(writer.uint32((number << 3) | kind.wire), item);
      }
    }
    return writer;
  }

  return {
    wire: WIRE.bytes,
    decode,
    encode: (value) => Buffer.from(writeFields(protobuf.Writer.create(), value).finish()),
    read: (reader, depth) => decode(reader.bytes(), depth + 1),
    write: (writer, value) => void writeFields(writer.fork(), value).ldelim(),
  };
}

export const Empty = message({});

/** Splits a frame into its messages, each of which is preceded by its length. */
export function splitMessages(frame: Uint8Array, most: number): Uint8Array[] {
  const reader = protobuf.Reader.create(frame);
  const messages: Uint8Array[] = [];
  while (reader.pos < reader.len && messages.length < most) messages.push(reader.bytes());
  return messages;
}

export function joinMessages(messages: Uint8Array[]): Uint8Array {
  return messages.reduce((writer, one) => writer.bytes(one), protobuf.Writer.create()).finish();
}
