import { expect, test } from "vitest";
import { checkNesting, DEEPEST_NESTING, DEFAULT_LIMITS, Throttle } from "../../src/gateway/http/limits.ts";

const refusalOf = (action) => {
  try {
    action();
  } catch (error) {
    return error.code;
  }
};

const user = (name) => ({ user: name, kind: "user" });

/** Opens requests that each hold `bytes`, until one is refused. */
function fill(throttle, sender, bytes) {
  const claims = [];
  const open = () => {
    const claim = throttle.enter(sender, 0);
    claims.push(claim);
    claim.add(bytes);
  };
  while (refusalOf(open) === undefined);
  return claims;
}

test("a user who has spent their burst waits for credit, and others do not", () => {
  const throttle = new Throttle({ ...DEFAULT_LIMITS, requestsPerSecond: 2 });
  for (let request = 0; request < 20; request++) throttle.enter(user("ana"), 0).release();
  expect(refusalOf(() => throttle.enter(user("ana"), 0))).toBe("limit");
  expect(refusalOf(() => throttle.enter(user("bo"), 0))).toBeUndefined();
  expect(refusalOf(() => throttle.enter(user("ana"), 500))).toBeUndefined();
});

test("each user gets half of the requests that the others leave, and an administrator half of all", () => {
  const throttle = new Throttle(DEFAULT_LIMITS);
  const claims = ["ana", "bo", "cy"].map((name) => fill(throttle, user(name), 0));
  expect(claims.map(({ length }) => length)).toEqual([10_000, 5000, 2500]);
  expect(fill(throttle, { user: "root", kind: "administrator" }, 0)).toHaveLength(10_000);
  claims[0].pop().release();
  expect(refusalOf(() => throttle.enter(user("dee"), 0))).toBeUndefined();
});

test("however many users hold all the bytes that they may, the next can send the largest job", () => {
  const throttle = new Throttle(DEFAULT_LIMITS);
  const claims = Array.from({ length: 20 }, (_, at) => fill(throttle, user(`greedy-${at}`), 2 ** 20));
  const claim = throttle.enter(user("ana"), 0);
  expect(refusalOf(() => [1, 2, 3].map(() => claim.add(256 * 1024)))).toBeUndefined();
  for (const held of [claim, ...claims.flat()]) held.release();
  expect(fill(throttle, user("bo"), 2 ** 20)).toHaveLength(129);
});

test("nesting is refused just past its limit, however deep it goes", () => {
  const nested = (depth) => JSON.parse("[".repeat(depth) + "]".repeat(depth));
  expect(
    [DEEPEST_NESTING, DEEPEST_NESTING + 1, 200_000].map((depth) => refusalOf(() => checkNesting(nested(depth)))),
  ).toEqual([undefined, "invalid", "invalid"]);
});

test("a user's streams are bounded, leave some for others, and count only while they are open", () => {
  const throttle = new Throttle({ ...DEFAULT_LIMITS, openStreams: 8 });
  const open = (name) => {
    const claim = throttle.enter(user(name), 0);
    claim.addStream();
    return claim;
  };
  const claims = Array.from({ length: 4 }, () => open("ana"));
  expect(refusalOf(() => open("ana"))).toBe("limit");
  claims[0].release();
  expect(refusalOf(() => open("ana"))).toBeUndefined();
  expect(refusalOf(() => open("bo"))).toBeUndefined();
});
