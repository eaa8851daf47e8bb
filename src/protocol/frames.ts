import type { Refusal } from "../model/errors.ts";
import type { Ticket } from "./call-order.ts";
import { packVersioned, unpackVersioned } from "./codec.ts";
import type { Callee, Peer, ShardName } from "./layout.ts";
import { isObject } from "./shapes.ts";

/** One step of a link. Without a body it is an acknowledgement, a greeting or a heartbeat. */
export interface LinkFrame {
  kind: "link";
  from: Peer;
  epoch: number;
  /** The receiver's epoch, as far as the sender knows. */
  peerEpoch: number;
  /** The last body that the sender has received. */
  ack: number;
  /** Bodies count from 1 for each pair of epochs. The first is the sender's whole report. */
  sequence?: number;
  body?: Uint8Array;
  /** The sender has given up this link; the receiver needs a new epoch to speak again. */
  expelled?: true;
  /** Between a shard and an agent: when the cluster was made. Epochs and ids mean nothing in another one. */
  cluster?: number;
  /** From an agent: tells it from another agent of the same name. It starts with the agent's incarnation. */
  instance?: string;
}

/** Shard to agent: its name is another live agent's. Both hear it, since they share their subjects. */
export interface NameTakenFrame {
  kind: "name-taken";
  /** The one that is refused. */
  instance: string;
  /** The host and the incarnation of the agent that has the name. */
  host: string;
  incarnation: string;
}

export interface CallFrame {
  kind: "calls";
  caller: string;
  calls: [id: number, method: string, request: unknown, ticket?: Ticket][];
}

/** The answer to a call that was in hand when its shard crashed. A gateway of release 0.1 sees a plain refusal. */
export interface CrashRefusal extends Refusal {
  /** Whether the call's own handler threw, or something later in the turn, for which another may be to blame. */
  crashed: "in-call" | "in-turn";
}

export interface ReplyFrame {
  kind: "replies";
  from: Callee;
  epoch: number;
  replies: [id: number, result: unknown][];
}

/** Says that a shard host lives, and what it holds. */
export interface Beacon {
  kind: "beacon";
  host: string;
  manager: string;
  eligible: ShardName[];
  owned: [shard: ShardName, epoch: number][];
  /** Shards whose journal it is replaying. */
  opening: ShardName[];
  /** Those of `opening` that it has taken over, and whose actors it is building. */
  building?: [shard: ShardName, epoch: number][];
  /** Shards that it has just given up, which another host may take at once. */
  released: [shard: ShardName, epoch: number][];
  /** How many frames it has dropped since it started. */
  malformed?: number;
}

export type Frame = LinkFrame | NameTakenFrame | CallFrame | ReplyFrame | Beacon;

/** A name may become part of a subject, and NATS closes a connection that sends too long a one. */
const isName = (value: unknown): boolean => typeof value === "string" && value.length > 0 && value.length <= 512;
const isCount = (value: unknown): boolean => Number.isSafeInteger(value) && (value as number) >= 0;
const isTicketOrAbsent = (value: unknown): boolean => value === undefined || isRows([value], isCount, isCount);
const isRows = (value: unknown, ...cells: ((cell: unknown) => boolean)[]): boolean =>
  Array.isArray(value) && value.every((row) => Array.isArray(row) && cells.every((check, at) => check(row[at])));

/** Link frames are most of all traffic, so they travel as a row, without their fields' names. */
type LinkRow = [Peer, number, number, number, number | null, Uint8Array | null, number | null, true | null, string?];

export function packLinkFrame(frame: LinkFrame, cluster?: number, instance?: string): Uint8Array {
  const { from, epoch, peerEpoch, ack, sequence = null, body = null, expelled = null } = frame;
  const row: LinkRow = [from, epoch, peerEpoch, ack, sequence, body, cluster ?? null, expelled];
  if (instance !== undefined) row.push(instance);
  return packVersioned(row);
}

function linkFrameOf([from, epoch, peerEpoch, ack, sequence, body, cluster, expelled, instance]: LinkRow): LinkFrame {
  return {
    kind: "link",
    from,
    epoch,
    peerEpoch,
    ack,
    sequence: sequence ?? undefined,
    body: body ?? undefined,
    cluster: cluster ?? undefined,
    expelled: expelled ?? undefined,
    instance: instance ?? undefined,
  };
}

/** Undefined for bytes that are not a well-formed frame. */
export function readFrame(bytes: Uint8Array): Frame | undefined {
  try {
    const content = unpackVersioned<Frame | LinkRow>(bytes);
    const frame = Array.isArray(content) ? linkFrameOf(content) : content;
    return isWellFormed(frame) ? frame : undefined;
  } catch {
    return undefined;
  }
}

function isWellFormed(frame: Frame): boolean {
  switch (frame.kind) {
    case "link":
      return (
        isName(frame.from) &&
        [frame.epoch, frame.peerEpoch, frame.ack, frame.sequence ?? 0].every(isCount) &&
        (frame.body === undefined || frame.body instanceof Uint8Array) &&
        (frame.instance === undefined || isName(frame.instance))
      );
    case "name-taken":
      return [frame.instance, frame.host, frame.incarnation].every((field) => typeof field === "string");
    case "calls":
      return isName(frame.caller) && isRows(frame.calls, isCount, isName, isObject, isTicketOrAbsent);
    case "replies":
      return isName(frame.from) && isCount(frame.epoch) && isRows(frame.replies, isCount, isObject);
    case "beacon":
      return (
        [frame.host, frame.manager].every(isName) &&
        isCount(frame.malformed ?? 0) &&
        [frame.eligible, frame.opening].every((shards) => Array.isArray(shards) && shards.every(isName)) &&
        [frame.owned, frame.released, frame.building ?? []].every((rows) => isRows(rows, isName, isCount))
      );
    default:
      return false;
  }
}
