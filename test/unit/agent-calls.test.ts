import { Packr } from "msgpackr";
import { expect, onTestFinished, test, vi } from "vitest";
import { GatewayLink } from "../../src/agent/gateway/gateway-link.ts";
import { answerAgents, Relay } from "../../src/compat/yarn/relay.ts";
import { RpcError } from "../../src/compat/yarn/rpc/exceptions.ts";
import { serveAgents } from "../../src/gateway/agent-service.ts";
import { packVersioned, unpackVersioned } from "../../src/protocol/codec.ts";
import { Subjects } from "../../src/protocol/layout.ts";
import { Subscriptions } from "../../src/runtime/embedded/subscriptions.ts";

const subjects = new Subjects("c");
/** What `heddle init` of release 0.1 allowed the agent of node n. Its credentials outlive an upgrade. */
const [MAY_PUBLISH, MAY_HEAR] = [/^heddle\.c\.agent\.n\./, /^heddle\.c\.to\.n\./];

/** A gateway that has no files and plays YARN's part, and the bus as the agent of node n may use it. */
function setUp() {
  const subscriptions = new Subscriptions();
  const bus = {
    subscribe: (pattern, deliver) => subscriptions.add(pattern, deliver),
    publish(subject, bytes) {
      for (const deliver of subscriptions.matching(subject)) setImmediate(deliver, bytes, subject);
    },
  };
  const uses = [];
  const blobs = { get: async () => undefined };
  const cluster = { liveUses: { record: (...use) => uses.push(use) } };
  onTestFinished(serveAgents(cluster, { bus, blobs, subjects }, console));
  const answerers = {
    ended: async ({ applications }, node) => [node, ...applications],
    password: () => Promise.reject(new RpcError("invalidToken", "not yours")),
  };
  onTestFinished(answerAgents(bus, subjects, answerers));
  const agentBus = {
    publish(subject, bytes) {
      expect(subject).toMatch(MAY_PUBLISH);
      bus.publish(subject, bytes);
    },
    subscribe(pattern, deliver) {
      expect(pattern).toMatch(MAY_HEAR);
      return bus.subscribe(pattern, deliver);
    },
  };
  return { agentBus, uses };
}

test("an agent calls the gateways within its rights, and gets their replies and refusals", async () => {
  const { agentBus, uses } = setUp();
  const [link, relay] = [new GatewayLink("n", agentBus, subjects), new Relay(agentBus, subjects, "n")];
  link.say({ kind: "use", containers: [] });
  expect(await link.ask("logs.keep", { logs: [] })).toEqual({});
  await expect(link.ask("file.piece", { blob: "x", index: 0 })).rejects.toMatchObject({ code: "not-found" });
  expect(await relay.ask("ended", { applications: ["a"] })).toEqual(["n", "a"]);
  await expect(relay.ask("password", {})).rejects.toMatchObject({ exception: "invalidToken", message: "not yours" });
  expect(uses).toEqual([["n", []]]);

  const unanswered = link.ask("logs.keep", { logs: [] });
  link.close();
  relay.close();
  await expect(unanswered).rejects.toMatchObject({ code: "unavailable" });
});

test("an agent of release 0.1 is answered in its own wire forms", async () => {
  const { agentBus } = setUp();
  const answers = new Map();
  for (const subject of ["heddle.c.to.n.gateway", "heddle.c.to.n.yarn"]) {
    agentBus.subscribe(subject, (bytes) => answers.set(subject, unpackVersioned(bytes)));
  }
  const ask = (subject, question) => {
    answers.clear();
    agentBus.publish(`heddle.c.agent.n.${subject}`, packVersioned({ id: "q", ...question }));
    return vi.waitUntil(() => answers.get(`heddle.c.to.n.${subject.split(".")[0]}`), { timeout: 10_000, interval: 1 });
  };

  const { gateway } = await ask("gateway.all", { kind: "ask", method: "hello", request: {} });
  const keep = { kind: "ask", method: "logs.keep", request: { logs: [] } };
  expect(await ask(`gateway.${gateway}`, keep)).toEqual({ id: "q", gateway, result: {} });
  const fetch = { kind: "ask", method: "file.piece", request: { blob: "x", index: 0 } };
  expect(await ask(`gateway.${gateway}`, fetch)).toMatchObject({ id: "q", gateway, result: { refused: "not-found" } });

  expect(await ask("yarn", { topic: "ended", question: { applications: [] } })).toEqual({ id: "q", answer: ["n"] });
  const error = { exception: "invalidToken", message: "not yours" };
  expect(await ask("yarn", { topic: "password", question: {} })).toEqual({ id: "q", error });
});

test("a value that holds itself is not read, since no reply could repeat it", () => {
  const id = {};
  id.self = id;
  const bytes = new Packr({ useRecords: false, structuredClone: true }).pack([2, { kind: "ask", method: "hello", id }]);
  expect(() => unpackVersioned(bytes)).toThrow(/clone/i);
});
