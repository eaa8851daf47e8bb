import type { ContainerId, NodeName } from "../model/ids.ts";
import { pack, unpack } from "./codec.ts";
import type { ContainerStatus, Launch, RunOrder } from "./container.ts";
import type { Message } from "./messages.ts";
import {
  type AllocationRow,
  allocationIn,
  allocationRow,
  type EndRow,
  endIn,
  endRow,
  type Others,
  othersThan,
  withOthers,
} from "./rows.ts";
import type { Grant } from "./scheduler.ts";

const GRANT = 0;
const RUN = 1;
const STATUS = 2;
const RELEASE = 3;
const FORGET = 4;

type LaunchRow = [user: string, command: string[], env: Launch["env"], Others];
/** The five messages that every container causes are rows. All others are maps. */
type Row =
  | [typeof GRANT, AllocationRow, ask: number, Others]
  | [typeof RUN, AllocationRow, launch: number | null, index: number | null, attempt: number | null, Others]
  | [typeof STATUS, AllocationRow, startedAt: number | null, EndRow, Others]
  | [typeof RELEASE, ContainerId]
  | [typeof FORGET, ContainerId, NodeName];
/** A launch that several orders share is written once, and they name it by its place. */
type Body = [messages: (Row | Message)[], ...launches: LaunchRow[]];

const otherOfGrant = othersThan<Grant>("kind", "allocation", "ask");
const otherOfRun = othersThan<RunOrder>("kind", "allocation", "launch", "index", "attempt");
const otherOfStatus = othersThan<ContainerStatus>("kind", "allocation", "startedAt", "end");
const otherOfLaunch = othersThan<Launch>("user", "command", "env");

export function packBody(messages: Iterable<Message>): Uint8Array {
  const rows: Body[0] = [];
  const body: Body = [rows];
  let places: Map<Launch, number> | undefined;
  const placeOf = (launch: Launch): number => {
    places ??= new Map();
    let place = places.get(launch);
    if (place === undefined) {
      place = places.size;
      places.set(launch, place);
      body.push([launch.user, launch.command, launch.env, otherOfLaunch(launch)]);
    }
    return place;
  };
  for (const message of messages) rows.push(rowOf(message, placeOf));
  return pack(body);
}

/** Undefined for bytes that are not a body. */
export function readBody(bytes: Uint8Array): Message[] | undefined {
  try {
    const [rows, ...launchRows] = unpack<Body>(bytes);
    const launches = launchRows.map(([user, command, env, others]) => withOthers({ user, command, env }, others));
    const messages = rows.map((row) => (Array.isArray(row) ? messageIn(row, launches) : row));
    return messages.every((message) => typeof message.kind === "string") ? messages : undefined;
  } catch {
    return undefined;
  }
}

function rowOf(message: Message, placeOf: (launch: Launch) => number): Row | Message {
  switch (message.kind) {
    case "grant":
      return [GRANT, allocationRow(message.allocation), message.ask, otherOfGrant(message)];
    case "run": {
      const { allocation, launch, index = null, attempt = null } = message;
      return [RUN, allocationRow(allocation), launch ? placeOf(launch) : null, index, attempt, otherOfRun(message)];
    }
    case "status": {
      const { allocation, startedAt = null, end } = message;
      return [STATUS, allocationRow(allocation), startedAt, endRow(end), otherOfStatus(message)];
    }
    case "release":
      return [RELEASE, message.id];
    case "forget":
      return [FORGET, message.id, message.node];
    default:
      return message;
  }
}

function messageIn(row: Row, launches: Launch[]): Message {
  switch (row[0]) {
    case GRANT:
      return withOthers({ kind: "grant", allocation: allocationIn(row[1]), ask: row[2] }, row[3]);
    case RUN: {
      const [, allocation, place, index, attempt, others] = row;
      const order: RunOrder = {
        kind: "run",
        allocation: allocationIn(allocation),
        launch: place === null ? undefined : launches[place],
        index: index ?? undefined,
        attempt: attempt ?? undefined,
      };
      return withOthers(order, others);
    }
    case STATUS: {
      const [, allocation, startedAt, end, others] = row;
      return withOthers(
        { kind: "status", allocation: allocationIn(allocation), startedAt: startedAt ?? undefined, end: endIn(end) },
        others,
      );
    }
    case RELEASE:
      return { kind: "release", id: row[1] };
    case FORGET:
      return { kind: "forget", id: row[1], node: row[2] };
  }
}
