import { HeddleError, isRefusal } from "../model/errors.ts";
import type { NodeName } from "../model/ids.ts";
import { EVERY_GATEWAY, type FromGateway, type GatewayCalls, type ToGateway } from "../protocol/agent-gateway.ts";
import { packVersioned, unpackVersioned } from "../protocol/codec.ts";
import type { Subjects } from "../protocol/layout.ts";
import type { Bus, Cancel } from "../runtime/ports.ts";
import { attempt } from "./system.ts";

const HELLO_MS = 500;
const ANSWER_MS = 15_000;
/** A gateway that has been quiet for longer is looked for anew, which costs less than waiting for a dead one. */
const TRUST_MS = 1000;

/** An agent's way to the blobs: through whichever gateway answers. */
export class GatewayLink {
  private readonly name: NodeName;
  private readonly bus: Bus;
  private readonly subjects: Subjects;
  private readonly waiting = new Map<string, (answer?: FromGateway) => void>();
  private readonly unsubscribe: Cancel;
  private readonly life = Date.now().toString(36);
  private last: { gateway: string; at: number } | undefined;
  private asked = 0;
  private closed = false;

  constructor(name: NodeName, bus: Bus, subjects: Subjects) {
    this.name = name;
    this.bus = bus;
    this.subjects = subjects;
    this.unsubscribe = bus.subscribe(subjects.gatewayToAgent(name), (bytes) =>
      attempt(() => {
        const answer = unpackVersioned<FromGateway>(bytes);
        this.waiting.get(answer.id)?.(answer);
      }),
    );
  }

  say(message: ToGateway, gateway = EVERY_GATEWAY): void {
    this.bus.publish(this.subjects.agentToGateway(gateway, this.name), packVersioned(message));
  }

  /** Asks until a gateway answers. Rejects if it refuses, when `signal` aborts, or after the `deadline`. */
  async ask<M extends keyof GatewayCalls>(
    method: M,
    request: GatewayCalls[M]["request"],
    { signal, deadline = Number.POSITIVE_INFINITY }: { signal?: AbortSignal; deadline?: number } = {},
  ): Promise<GatewayCalls[M]["reply"]> {
    while (!this.closed && !signal?.aborted && Date.now() < deadline) {
      const isTrusted = this.last && Date.now() - this.last.at < TRUST_MS;
      const { gateway } = (isTrusted ? this.last : await this.askOnce(EVERY_GATEWAY, "hello", {}, HELLO_MS)) ?? {};
      const { result } = (gateway && (await this.askOnce(gateway, method, request, ANSWER_MS))) || {};
      if (result === undefined) continue;
      if (!isRefusal(result)) return result as GatewayCalls[M]["reply"];
      if (result.refused !== "unavailable") throw new HeddleError(result.refused, result.message);
      await new Promise((resolve) => setTimeout(resolve, TRUST_MS));
    }
    throw new HeddleError("unavailable", "no gateway answered");
  }

  close(): void {
    this.closed = true;
    this.unsubscribe();
    for (const settle of this.waiting.values()) settle();
  }

  private askOnce(
    gateway: string,
    method: keyof GatewayCalls,
    request: object,
    timeoutMs: number,
  ): Promise<FromGateway | undefined> {
    const id = `${this.life}-${++this.asked}`;
    return new Promise((resolve) => {
      const settle = (answer?: FromGateway): void => {
        clearTimeout(timer);
        this.waiting.delete(id);
        this.last = answer && { gateway: answer.gateway, at: Date.now() };
        resolve(answer);
      };
      const timer = setTimeout(settle, timeoutMs);
      this.waiting.set(id, settle);
      this.say({ kind: "ask", id, method, request }, gateway);
    });
  }
}
