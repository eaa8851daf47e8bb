import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { freePort } from "../../src/deploy/io/ports.ts";
import { startHdfs } from "./hdfs.ts";
import { writeProperties, yarnSite } from "./site.ts";
import { submitSpark } from "./spark.ts";

test.for([
  [4, "cluster"],
  [4, "client"],
  [3, "cluster"],
  [3, "client"],
])("Spark %i shuffles in %s mode, with dynamic allocation", async ([version, mode]) => {
  const spark = await submitSpark(await yarnSite(), { version, mode });
  expect(await spark.answers()).toMatchObject({ state: "succeeded", yarn: { applicationType: "SPARK" } });
});

/** Starts a second gateway, and returns a client configuration that knows both. */
async function addGateway(site) {
  const { heddle } = site;
  const own = heddle.processes().find(({ role }) => role === "gateway");
  const variables = readFileSync(`/proc/${own.pid}/environ`, "utf8").split("\0");
  const env = Object.fromEntries(
    variables.filter((one) => /^HEDDLE_(NATS|TOKEN)=/.test(one)).map((one) => one.split(/=(.*)/)),
  );
  const gateway = heddle.start(
    ["gateway", "--name", "second", "--port", await freePort(0), "--yarn-rpc", "--yarn-ports", 0],
    { env },
  );
  await expect.poll(() => gateway.stdout + gateway.stderr).toMatch(/listening: /);
  const ports = { a: /yarn-rpc: (\d+)/.exec(gateway.stdout)[1], b: heddle.lines("home/yarn.port")[0] };
  const conf = site.path("ha-conf");
  cpSync(site.conf, conf, { recursive: true });
  const addresses = Object.entries(ports).flatMap(([id, port]) => [
    [`yarn.resourcemanager.address.${id}`, `127.0.0.1:${port}`],
    [`yarn.resourcemanager.scheduler.address.${id}`, `127.0.0.1:${port}`],
    [`yarn.resourcemanager.webapp.address.${id}`, new URL(site.up.url).host],
  ]);
  writeProperties(join(conf, "yarn-site.xml"), {
    "yarn.resourcemanager.ha.enabled": true,
    "yarn.resourcemanager.ha.rm-ids": "a,b",
    ...Object.fromEntries(addresses),
  });
  return { gateway, conf };
}

test("Spark survives SIGKILL of a manager, and of the gateway that it uses", async () => {
  const site = await yarnSite({ args: ["--managers", 2] });
  const { gateway, conf } = await addGateway(site);
  const spark = await submitSpark(site, { version: 4, mode: "cluster", gated: true, env: { HADOOP_CONF_DIR: conf } });
  await spark.executors(2);
  const { id } = await site.running(3, spark.client);
  const { shards } = await site.heddle.json("cluster");
  const owner = shards.find(({ name }) => name === `jobs-${(id - 1) % 2}`).manager;
  process.kill(site.heddle.processes().find(({ name }) => name === owner).pid, "SIGKILL");
  gateway.child.kill("SIGKILL");

  // Only a master that has found the other gateway can replace an executor.
  const executor = await site
    .start("pgrep", ["-f", `^[^ ]*java .*YarnCoarseGrainedExecutorBackend.*${site.applicationOf(spark.client)}`])
    .succeeds();
  process.kill(Number(executor.split("\n")[0]), "SIGKILL");
  await spark.executors(3);
  spark.open();
  expect(await spark.answers()).toMatchObject({ state: "succeeded", master: { attempt: 1 } });
});

test("Spark's page loads through the proxy, and it loses executors to a native job's guarantee", async () => {
  const queues = "preemption: { grace: 1s }\nqueues: { spark: { capacity: 25% }, native: { capacity: 75% } }";
  const site = await yarnSite({ queues, resources: "memory=2Gi,vcores=2" });
  const settings = { "spark.yarn.queue": "spark", "spark.dynamicAllocation.maxExecutors": 3, "spark.ui.enabled": true };
  const spark = await submitSpark(site, { version: 3, mode: "cluster", gated: true, settings });
  await spark.executors(3);

  const { token } = JSON.parse(readFileSync(join(site.heddle.home, "client.json"), "utf8"));
  const address = `${site.up.url}/proxy/${site.applicationOf(spark.client)}/jobs/`;
  const page = await fetch(address, { headers: { authorization: `Bearer ${token}` } });
  expect(await page.text()).toContain("Spark Jobs");

  await site.heddle.succeed("run", "--queue", "native", "--count", 2, "--gang", "--", "true");
  spark.open();
  expect((await spark.answers()).preemptions).toBeGreaterThanOrEqual(2);
});

test("Spark stages on HDFS", async () => {
  const site = await yarnSite();
  const hdfs = await startHdfs(site);
  const spark = await submitSpark(site, {
    version: 4,
    mode: "cluster",
    settings: { "spark.yarn.stagingDir": `${hdfs}/staging` },
  });
  expect(await spark.answers()).toMatchObject({ state: "succeeded" });
  expect(spark.client.stderr).toMatch(/Uploading resource .* -> hdfs:/);
});
