import type { Refusal } from "../../model/errors.ts";
import type { NodeName } from "../../model/ids.ts";
import { readFrame } from "../../protocol/frames.ts";
import type { GatewayName, Subjects } from "../../protocol/layout.ts";
import type { CallTable } from "../../protocol/messages.ts";
import type { Bus, Cancel } from "../ports.ts";
import { CallServer, type Handler } from "./call-server.ts";

/** A gateway's answers to agents. `node` is the one that asks. */
export type Answers<Table extends CallTable<Table>> = {
  [M in keyof Table]: (request: Table[M]["request"], node: NodeName) => Promise<Table[M]["reply"]>;
};

export interface GatewayService<Table extends CallTable<Table>> {
  name: GatewayName;
  answers: Answers<Table>;
  /** What to tell the agent of a failed answer. With undefined it is told nothing, and asks again. */
  refusalOf(error: unknown): Refusal | undefined;
}

/** Serves the calls that agents address to `name`, which several gateways may share. */
export function serveAgentCalls<Table extends CallTable<Table>>(
  bus: Bus,
  subjects: Subjects,
  { name, answers, refusalOf }: GatewayService<Table>,
): { server: CallServer; stop: Cancel } {
  const handler: Handler = async (request, reply, { method, node = "" }) => {
    let result: object | undefined;
    try {
      result = await answers[method as keyof Table](request, node);
    } catch (error) {
      result = refusalOf(error);
    }
    if (result) reply(result);
  };
  const handlers = Object.fromEntries(Object.keys(answers).map((method) => [method, handler]));
  const server = new CallServer(bus, { name, handlers: [handlers] });
  const stop = bus.subscribe(subjects.gatewayCalls(name), (bytes, subject) => {
    const frame = readFrame(bytes);
    const node = subjects.publisher(subject);
    if (frame?.kind === "calls") server.receive(frame, subjects.gatewayReplies(frame.caller, node), node);
  });
  return { server, stop };
}
