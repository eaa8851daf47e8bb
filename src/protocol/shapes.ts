/**
 * Checks of what arrives on the bus: here an agent's messages, and in frames.ts the frames around them.
 *
 * Users' input is validated with zod. These checks are written by hand on purpose. They run for every frame and for every
 * container's status, they need only say yes or no, and zod would make a copy of each value.
 */
import type { NodeName } from "../model/ids.ts";
import { type Allocation, type ContainerEnd, type ContainerStatus, END_REASONS } from "./container.ts";
import type { Message } from "./messages.ts";
import type { Machine } from "./nodes.ts";

type Check = (value: unknown) => boolean;

export const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);
const text: Check = (value) => typeof value === "string";
const whole: Check = (value) => Number.isSafeInteger(value) && (value as number) >= 0;
const amount: Check = (value) => Number.isFinite(value) && (value as number) >= 0;
const optional =
  (check: Check): Check =>
  (value) =>
    value === undefined || check(value);
const each =
  (check: Check): Check =>
  (value) =>
    isObject(value) && Object.values(value).every(check);
const texts: Check = (value) => Array.isArray(value) && value.every(text);

function fields<T>(checks: { [Name in keyof T]?: Check }): Check {
  const entries = Object.entries(checks as Record<string, Check>).map(([name, check]) => ({ name, check }));
  return (value) => {
    if (!isObject(value)) return false;
    for (const { name, check } of entries) if (!check(value[name])) return false;
    return true;
  };
}

const resources = each(amount);
const allocation = fields<Allocation>({ id: whole, job: whole, node: text, incarnation: text, resources });
const end = fields<ContainerEnd>({
  reason: (value) => END_REASONS.includes(value as never),
  at: amount,
  exitCode: optional(Number.isSafeInteger),
  message: optional(text),
  logBytes: optional(each(whole)),
});
const status = fields<ContainerStatus>({ allocation, startedAt: optional(amount), end: optional(end) });
const machine = fields<Machine>({
  incarnation: text,
  host: text,
  capacity: resources,
  version: optional(text),
  capabilities: optional(texts),
});

/** What an agent says travels on to other shards and into the journals, so it is checked where it comes in. */
export function isFromAgent(message: Message, node: NodeName): boolean {
  if (message.kind === "status") return status(message) && message.allocation.node === node;
  return message.kind !== "machine" || machine(message);
}
