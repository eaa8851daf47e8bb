import { randomUUID } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import { HeddleError, isRefusal, type Refusal } from "../../model/errors.ts";
import type { NodeName } from "../../model/ids.ts";
import { EVERY_GATEWAY, type GatewayCalls, type UseReport } from "../../protocol/agent-gateway.ts";
import { packVersioned } from "../../protocol/codec.ts";
import { gatewayName, type Subjects } from "../../protocol/layout.ts";
import { Caller } from "../../runtime/calls/caller.ts";
import type { Bus } from "../../runtime/ports.ts";
import { systemClock } from "../../runtime/system-clock.ts";

const HELLO_MS = 500;
const ANSWER_MS = 15_000;
/** A gateway that has been quiet for longer is looked for anew, which costs less than waiting for a dead one. */
const TRUST_MS = 1000;

type Answer<M extends keyof GatewayCalls> = GatewayCalls[M]["reply"] | Refusal;

/**
 * An agent's way to the blobs. Its calls are large, so only one gateway should get each: it greets them all, stays with
 * the quickest, and looks for another when that one fails.
 */
export class GatewayLink {
  private readonly name: NodeName;
  private readonly bus: Bus;
  private readonly subjects: Subjects;
  private readonly caller: Caller<GatewayCalls>;
  private lastAnswered: { gateway: string; at: number } | undefined;
  private closed = false;

  constructor(name: NodeName, bus: Bus, subjects: Subjects) {
    this.name = name;
    this.bus = bus;
    this.subjects = subjects;
    this.caller = new Caller(randomUUID(), systemClock, bus, subjects, name);
  }

  /** To every gateway. */
  say(report: UseReport): void {
    this.bus.publish(this.subjects.useReports(this.name), packVersioned(report));
  }

  /** Asks until a gateway answers. Rejects if it refuses, when `signal` aborts, or after the `deadline`. */
  async ask<M extends keyof GatewayCalls>(
    method: M,
    request: GatewayCalls[M]["request"],
    { signal, deadline = Number.POSITIVE_INFINITY }: { signal?: AbortSignal; deadline?: number } = {},
  ): Promise<GatewayCalls[M]["reply"]> {
    while (!this.closed && !signal?.aborted && Date.now() < deadline) {
      const gateway = await this.chooseGateway();
      if (gateway === undefined || this.closed) continue;
      const answer = await this.callOnce(gateway, method, request, ANSWER_MS);
      const isUnavailable = isRefusal(answer) && answer.refused === "unavailable";
      this.lastAnswered = isUnavailable ? undefined : { gateway, at: Date.now() };
      if (!isRefusal(answer)) return answer;
      if (!isUnavailable) throw new HeddleError(answer.refused, answer.message);
      if (!this.closed) await delay(TRUST_MS);
    }
    throw new HeddleError("unavailable", "no gateway answered");
  }

  close(): void {
    this.closed = true;
    this.caller.close();
  }

  /** Undefined if none answers. */
  private async chooseGateway(): Promise<string | undefined> {
    const last = this.lastAnswered;
    if (last && Date.now() - last.at < TRUST_MS) return last.gateway;
    const answer = await this.callOnce(EVERY_GATEWAY, "hello", {}, HELLO_MS);
    if (isRefusal(answer)) return undefined;
    this.lastAnswered = { gateway: answer.gateway, at: Date.now() };
    return answer.gateway;
  }

  /** Without a resend, since the next try may go to another gateway. */
  private callOnce<M extends keyof GatewayCalls>(
    gateway: string,
    method: M,
    request: GatewayCalls[M]["request"],
    timeoutMs: number,
  ): Promise<Answer<M>> {
    const options = { timeoutMs, resendMs: timeoutMs };
    return new Promise((resolve) => this.caller.call(gatewayName(gateway), method, request, resolve, options));
  }
}
