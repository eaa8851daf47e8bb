import { CellReader, CellWriter } from "./cells.ts";
import { unpack } from "./codec.ts";
import type { ContainerStatus, Launch, RunOrder } from "./container.ts";
import { readAllocation, readEnd, writeAllocation, writeEnd } from "./container-cells.ts";
import type { Message } from "./messages.ts";
import type { Grant } from "./scheduler.ts";

/** The five messages that every container causes begin with one of these. Any other is one cell, which holds a map. */
const TAGS = { grant: 0, run: 1, status: 2, release: 3, forget: 4 } as const;

const GRANT = ["kind", "allocation", "ask"] as const;
const RUN = ["kind", "allocation", "launch", "index", "attempt"] as const;
const STATUS = ["kind", "allocation", "startedAt", "end"] as const;
const LAUNCH = ["user", "command", "env"] as const;

export function packBody(messages: Iterable<Message>): Uint8Array {
  const cells = new CellWriter();
  for (const message of messages) writeMessage(cells, message);
  return cells.pack();
}

/** Undefined for bytes that are not a body. */
export function readBody(bytes: Uint8Array): Message[] | undefined {
  try {
    const content = unpack(bytes);
    if (!Array.isArray(content)) return undefined;
    const cells = new CellReader(content);
    const messages: Message[] = [];
    while (cells.hasMore) messages.push(readMessage(cells));
    return messages.every((message) => typeof message.kind === "string") ? messages : undefined;
  } catch {
    return undefined;
  }
}

function writeMessage(cells: CellWriter, message: Message): void {
  switch (message.kind) {
    case "grant":
      cells.put(TAGS.grant);
      writeAllocation(cells, message.allocation);
      cells.put(message.ask);
      cells.putOthers(message, GRANT);
      break;
    case "run":
      cells.put(TAGS.run);
      writeAllocation(cells, message.allocation);
      cells.share(message.launch, writeLaunch);
      cells.put(message.index);
      cells.put(message.attempt);
      cells.putOthers(message, RUN);
      break;
    case "status":
      cells.put(TAGS.status);
      writeAllocation(cells, message.allocation);
      cells.put(message.startedAt);
      writeEnd(cells, message.end);
      cells.putOthers(message, STATUS);
      break;
    case "release":
      cells.put(TAGS.release);
      cells.put(message.id);
      break;
    case "forget":
      cells.put(TAGS.forget);
      cells.put(message.id);
      cells.share(message.node);
      break;
    default:
      cells.put(message);
  }
}

function readMessage(cells: CellReader): Message {
  const first = cells.take<(typeof TAGS)[keyof typeof TAGS] | Message>();
  switch (first) {
    case TAGS.grant:
      return cells.withOthers<Grant>({ kind: "grant", allocation: readAllocation(cells), ask: cells.take() });
    case TAGS.run:
      return cells.withOthers<RunOrder>({
        kind: "run",
        allocation: readAllocation(cells),
        launch: cells.takeShared(readLaunch),
        index: cells.take(),
        attempt: cells.take(),
      });
    case TAGS.status:
      return cells.withOthers<ContainerStatus>({
        kind: "status",
        allocation: readAllocation(cells),
        startedAt: cells.take(),
        end: readEnd(cells),
      });
    case TAGS.release:
      return { kind: "release", id: cells.take() };
    case TAGS.forget:
      return { kind: "forget", id: cells.take(), node: cells.takeShared() };
    default:
      return first;
  }
}

function writeLaunch(cells: CellWriter, launch: Launch | undefined): void {
  cells.put(launch?.user);
  if (!launch) return;
  cells.put(launch.command);
  cells.put(launch.env);
  cells.putOthers(launch, LAUNCH);
}

function readLaunch(cells: CellReader): Launch | undefined {
  const user = cells.take<string | undefined>();
  return user === undefined ? undefined : cells.withOthers<Launch>({ user, command: cells.take(), env: cells.take() });
}
