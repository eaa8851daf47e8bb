import type { Handlers } from "../../src/protocol/messages.ts";
import type { KeyCalls } from "../../src/protocol/tokens.ts";
import { type Effects, savedUnder } from "../../src/runtime/actor.ts";

const PREFIX = "signing-key/";

/** The keys with which gateways sign. An actor has no random source, so the first key proposed is kept. */
export function keyCalls(effects: Effects, saved: ReadonlyMap<string, unknown>): Handlers<keyof KeyCalls> {
  const keys = new Map(savedUnder<Uint8Array>(saved, PREFIX));
  return {
    "key.get": ({ name, proposal }, reply) => {
      const key = keys.get(name) ?? Uint8Array.from(proposal);
      if (!keys.has(name)) effects.save(PREFIX + name, key);
      keys.set(name, key);
      reply({ key });
    },
  };
}
