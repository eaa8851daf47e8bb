import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { csv } from "../../src/cli/printing/csv.ts";
import { Client } from "../../src/client/client.ts";
import { HOSTILE, requestsFor, resolvedPaths } from "../support/generated.ts";
import { heddleHome } from "../support/heddle.ts";
import { startNats } from "../support/nats.ts";

const REQUESTS_A_ROUTE = Number(process.env.HEDDLE_GENERATED_REQUESTS ?? 15);

test("requests generated from the OpenAPI document give no 500, and crash no shard", {
  timeout: 240_000 + 1000 * REQUESTS_A_ROUTE,
}, async () => {
  const heddle = heddleHome();
  // With no agent, no generated command can run.
  const up = await heddle.up("--agents", "0");
  const { token } = JSON.parse(readFileSync(join(heddle.home, "client.json"), "utf8"));
  const client = heddle.client();
  const ids = await Promise.all([1, 2, 3, 4].map(() => client.submit({ command: ["true"] })));
  const { createdAt } = await client.cluster();
  const texts = ids.map((id) => `application_${createdAt}_000${id}`);
  const paths = resolvedPaths(await (await fetch(`${up.url}/v1/openapi.json`)).json());
  const statuses = new Set();
  const failures = [];
  for (const [template, operations] of Object.entries(paths)) {
    for (const [method, operation] of Object.entries(operations)) {
      const numRuns = REQUESTS_A_ROUTE * (operation.requestBody ? 4 : 1);
      const requests = fc.sample(requestsFor(template, operation, texts), { numRuns, seed: 1 });
      await Promise.all(
        requests.map(async ({ path, body }) => {
          const headers = { authorization: `Bearer ${token}`, ...(body && { "content-type": "application/json" }) };
          const response = await fetch(up.url + path, {
            method: method.toUpperCase(),
            headers,
            body,
            redirect: "manual",
          });
          statuses.add(response.status);
          if (response.status === 500)
            failures.push(`${await response.text()} for ${method} ${path} ${body}`.slice(0, 500));
          else await response.body?.cancel();
        }),
      );
    }
  }
  const submit = (body) =>
    fetch(`${up.url}/v1/jobs`, {
      method: "POST",
      headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
      body,
    });
  expect(await (await submit("[".repeat(1e5) + "]".repeat(1e5))).text()).toContain("nested more than 64 deep");
  expect(await (await submit(JSON.stringify({ command: ["true"], count: 1e12 }))).text()).toMatch(/invalid.*count/);
  expect(failures).toEqual([]);
  expect([...statuses]).toEqual(expect.arrayContaining([200, 201, 400, 404]));
  expect(up.stderr.split("\n").filter((line) => line.includes('"level":"error"'))).toEqual([]);
});

test("hostile names and arguments stay text in subjects, paths, commands, logs and CSV", async () => {
  const [cluster, node, user] = ["a.*", "../$(touch ran).>", `../"$(id)"<b>,*`];
  const token = "a-token-for-this-test";
  const heddle = heddleHome({ HEDDLE_TOKEN: token, HEDDLE_NATS: await startNats() });
  heddle.start(["manager", "--name", node, "--cluster-name", cluster]);
  heddle.start([
    "agent",
    "--same-user",
    "--name",
    node,
    "--cluster-name",
    cluster,
    "--resources",
    "vcores=16,memory=16Gi",
  ]);
  const gateway = heddle.start(["gateway", "--name", node, "--cluster-name", cluster, "--port", 0]);
  await expect.poll(() => gateway.stdout + gateway.stderr).toMatch(/listening: /);
  const url = /listening: (\S+)/.exec(gateway.stdout)[1];
  const client = new Client({ url, token });
  await expect.poll(async () => (await client.nodes()).nodes.map(({ name }) => name)).toEqual([node]);

  const script = 'printf "%s|" "$VALUE" "$HEDDLE_NODE" "$HEDDLE_NATS$HEDDLE_TOKEN" "$@"';
  await Promise.all(
    HOSTILE.map(async (text) => {
      const job = {
        name: text,
        directory: heddle.directory,
        env: { VALUE: text },
        command: ["/bin/sh", "-c", script, "sh", text],
      };
      const id = await client.submit(job, { as: user, idempotencyKey: text.replace("\n", "") });
      expect(await client.wait(id)).toMatchObject({ name: text, user, state: "succeeded" });
      const { value: container } = await client.containers(id).next();
      expect((await client.log(container, "stdout", 0)).bytes.toString()).toBe(`${text}|${node}||${text}|`);
    }),
  );
  const table = await heddle.succeed("jobs", "--url", url);
  expect(table.trimEnd().split("\n")).toHaveLength(HOSTILE.length + 1);
  await expect.poll(() => heddle.succeed("usage", "--url", url, "--csv")).toContain(`"../""$(id)""<b>,*"`);
  for (const text of ["=1+1", "@sum", "+1+1"]) expect(csv([[text]])).not.toMatch(/^"?[=@+]/);
  expect(readdirSync(heddle.directory)).toEqual(["home"]);
  expect(readdirSync(heddle.home, { recursive: true }).filter((name) => /(^|\/)(ran|up)$/.test(name))).toEqual([]);
});
