import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Client } from "../../src/client/client.ts";
import { heddleHome } from "../support/heddle.ts";

const QUEUES =
  "queues: { ml: { capacity: 50%, submitAcl: { groups: [ml] }, administerAcl: { users: [lee] } }, default: { capacity: 50% } }";

test("tokens are made, used, listed, expired and revoked, and every change is in the audit log", async () => {
  const heddle = heddleHome({ HEDDLE_LOG: "debug" });
  const up = await heddle.up("--queues", heddle.write("queues.yaml", QUEUES));
  const { url } = up;
  const secret = (await heddle.succeed("token", "create", "ana", "--groups", "ml,staff", "--expires", "1d")).trim();
  expect(await heddle.succeed("whoami", "--token", secret)).toBe("ana (user), in ml, staff\n");
  const admin = heddle.client();
  const as = async (user, more) =>
    new Client({ url, token: (await admin.access.createToken({ user, ...more })).token });
  const [ana, bo, lee] = [new Client({ url, token: secret }), await as("bo"), await as("lee")];

  const job = { queue: "ml", command: ["sleep", "600"], env: { KEY: "not-for-the-audit-log" } };
  await expect(bo.submit(job)).rejects.toMatchObject({ code: "forbidden" });
  await expect(bo.submit({ ...job, queue: "default" }, { as: "ana" })).rejects.toMatchObject({ code: "forbidden" });
  for (const mistake of [
    { image: "ana:not-for-the-audit-log@lab.org/app" },
    { registryCredentials: "ana:not-for-the-audit-log" },
  ]) {
    await expect(ana.submit({ ...job, ...mistake })).rejects.toMatchObject({ code: "invalid" });
  }
  const id = await ana.submit(job);
  await expect.poll(async () => (await ana.job(id)).state).toBe("running");
  await expect(bo.cancel(id)).rejects.toThrow(/belongs to ana/);
  await lee.cancel(id);
  expect(await ana.wait(id)).toMatchObject({ state: "cancelled", message: "cancelled by lee" });

  const withCookie = (method, path, headers) =>
    fetch(url + path, { method, headers: { cookie: `heddle_token=${secret}`, ...headers } });
  expect((await withCookie("GET", "/v1/whoami")).status).toBe(200);
  expect((await withCookie("POST", `/v1/jobs/${id}/cancel`)).status).toBe(401);
  expect((await withCookie("POST", `/v1/jobs/${id}/cancel`, { "x-heddle-console": "1" })).status).toBe(200);

  const forged = new Client({ url, token: secret.slice(0, -1) + (secret.endsWith("0") ? "1" : "0") });
  await expect(forged.access.whoami()).rejects.toMatchObject({ code: "unauthenticated" });
  const brief = await as("dee", { lifetimeMs: 1 });
  await expect.poll(() => brief.access.whoami().catch(String)).toMatch(/expired/);
  expect((await ana.access.tokens()).tokens.map(({ user }) => user)).toEqual(["ana"]);
  const code = (await heddle.succeed("console", "--token", secret)).trim().split("sign-in=")[1];
  const signIn = (body) =>
    fetch(`${url}/v1/session`, {
      method: "POST",
      body: JSON.stringify(body),
      headers: { "content-type": "application/json", "x-heddle-console": "1" },
    });
  const cookie = (await signIn({ code })).headers.get("set-cookie").split(";")[0];
  expect(await (await withCookie("GET", "/v1/whoami", { cookie })).json()).toMatchObject({ user: "ana", role: "user" });
  expect((await signIn({ code: cookie.split("=")[1] })).status).toBe(401);
  expect((await signIn({ token: code })).status).toBe(401);
  const pulses = await withCookie("GET", "/v1/pulse", { cookie });
  await heddle.succeed("token", "revoke", secret);
  expect((await withCookie("GET", "/v1/whoami", { cookie })).status).toBe(401);
  expect((await signIn({ code })).status).toBe(401);
  expect(await pulses.text()).toMatch(/^: open/);
  await expect(ana.access.whoami()).rejects.toMatchObject({ code: "unauthenticated" });
  expect((await admin.access.tokens()).tokens.map(({ user }) => user)).toEqual(["bo", "lee", "dee"]);

  const audit = async () => (await admin.access.audit({ containers: true })).entries;
  await expect
    .poll(audit)
    .toContainEqual(expect.objectContaining({ user: "ana", action: "release", outcome: "cancelled" }));
  const { entries } = await heddle.json("audit");
  expect(entries.map(({ user, action, outcome }) => `${user} ${action} ${outcome}`)).toEqual(
    expect.arrayContaining([
      `bo POST /v1/jobs/${id}/cancel forbidden`,
      `lee POST /v1/jobs/${id}/cancel done`,
      "ana POST /v1/jobs done",
    ]),
  );
  expect(JSON.stringify(entries)).not.toContain("not-for-the-audit-log");

  up.child.kill();
  await up.done;
  const files = readdirSync(heddle.home, { recursive: true }).map((name) => join(heddle.home, name));
  const texts = [
    up.stderr,
    ...files.filter((file) => statSync(file).isFile()).map((file) => readFileSync(file, "latin1")),
  ];
  expect(texts.filter((text) => text.includes(secret.slice(-48)))).toEqual([]);
});
