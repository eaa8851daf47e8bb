import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { OPERATIONS } from "../../src/api/contract.ts";
import { requestFor } from "../../src/api/endpoints.ts";
import { mismatchOf } from "../support/openapi-check.ts";

test("the check of answers notices a field that is undeclared, missing or of another type, and a wrong status", () => {
  const check = (body, more = {}) =>
    mismatchOf({ method: "POST", route: "/v1/jobs", status: 201, type: "application/json", body, ...more });
  expect(check('{"id":1}')).toBeUndefined();
  expect(check('{"id":1,"extra":2}')).toContain("extra");
  expect(check("{}")).toContain("required");
  expect(check('{"id":"1"}')).toContain("integer");
  expect(check('{"id":1}', { status: 200 })).toContain("status");
  expect(check('{"id":1}', { type: "text/plain" })).toContain("media type");
  expect(check('{"error":{"code":"invalid","message":"no"}}', { status: 400 })).toBeUndefined();
  expect(check('{"message":"no"}', { status: 400 })).toContain("required");
});

test("the check of answers reads YARN's bodies and refusals", () => {
  const route = "/ws/v1/cluster/apps/:application/priority";
  const check = (body, more = {}) =>
    mismatchOf({ method: "GET", route, status: 200, type: "application/json", body, ...more });
  expect(check('{"priority":1}')).toBeUndefined();
  expect(check('{"priority":"1"}')).toContain("number");
  expect(check('{"priority":1,"extra":2}')).toContain("extra");
  expect(check("")).toContain("not JSON");
  expect(check('{"error":{"code":"invalid","message":"no"}}', { status: 400 })).toContain("RemoteException");
  const submission = { method: "POST", route: "/ws/v1/cluster/apps", status: 202 };
  expect(check("", submission)).toBeUndefined();
  expect(check("{}", submission)).toContain("none is declared");
});

test("the check of answers reads each event of a stream", () => {
  const check = (body) =>
    mismatchOf({ method: "GET", route: "/v1/pulse", status: 200, type: "text/event-stream", body });
  expect(check(': open\n\nevent: trouble\ndata: {"message":"no manager"}')).toBeUndefined();
  expect(check('event: pulse\ndata: {"message":"no manager"}')).toContain("required");
  expect(check('event: news\ndata: {"message":"no manager"}')).toContain("event");
  expect(check("event: trouble\ndata: no manager")).toContain("data");
});

test("the built client loads no package, not even zod", () => {
  const hook = `export function resolve(name, context, next) {
    if (!/^(node:|file:|\\.)/.test(name)) throw new Error("the client loads " + name);
    return next(name, context);
  }`;
  const program = `
    import { register } from "node:module";
    register(${JSON.stringify(`data:text/javascript,${encodeURIComponent(hook)}`)});
    console.log(typeof (await import("./dist/src/client/index.js")).Client);`;
  expect(String(execFileSync(process.execPath, ["--input-type=module", "-e", program]))).toBe("function\n");
});

test("a parameter stays one segment of the path", () => {
  expect(requestFor("GET /v1/nodes/:name", { params: { name: "a/b?c$&:id" } })).toEqual({
    method: "GET",
    path: "/v1/nodes/a%2Fb%3Fc%24%26%3Aid",
  });
});

test("a change of counts is bounded in the number and the length of its names", () => {
  const accepts = (names) =>
    OPERATIONS.changeJob.body.safeParse({ counts: Object.fromEntries(names.map((name) => [name, 1])) }).success;
  const many = (length) => Array.from({ length }, (_, at) => `g${at}`);
  expect([["x".repeat(64)], ["x".repeat(65)], many(1000), many(1001)].map(accepts)).toEqual([true, false, true, false]);
});
