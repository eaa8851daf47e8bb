import { createHash } from "node:crypto";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { request } from "undici";
import { toXml } from "../../src/compat/yarn/rest/formats.ts";
import type { Processes } from "../measure.ts";
import { cached, output } from "./cache.ts";
import { type Daemon, type Daemons, withDaemons } from "./daemons.ts";
import { HADOOP_VERSION, yarnJars } from "./maven.ts";

export const YARN = `YARN ${HADOOP_VERSION}`;
export const CAPACITY = "yarn.scheduler.capacity";
export const MODES = ["heartbeat", "asynchronous"] as const;
export type Mode = (typeof MODES)[number];
export type Properties = Record<string, string | number | boolean>;

const SERVER = "org.apache.hadoop.yarn.server";
/** The sources stay where they are when this file is built into dist/. */
const DRIVERS = fileURLToPath(new URL("java", import.meta.url.replace("/dist/bench/", "/bench/")));
const QUIET_LOG = `log4j.rootLogger=ERROR,stderr
log4j.appender.stderr=org.apache.log4j.ConsoleAppender
log4j.appender.stderr.Target=System.err
log4j.appender.stderr.layout=org.apache.log4j.SimpleLayout
`;

/** YARN's jars and our drivers, as a class path. */
export async function yarnClasses(): Promise<string> {
  const jars = join(await yarnJars(), "*");
  const sources = readdirSync(DRIVERS).map((file) => join(DRIVERS, file));
  const digest = createHash("sha256").update(jars + sources.map((file) => readFileSync(file)).join());
  const drivers = await cached(`drivers-${digest.digest("hex").slice(0, 8)}`, (directory) => {
    writeFileSync(join(directory, "log4j.properties"), QUIET_LOG);
    return output("javac", ["-proc:none", "-cp", jars, "-d", directory, ...sources]);
  });
  return `${drivers}:${jars}`;
}

export function hadoopXml(properties: Properties): string {
  return toXml("configuration", { property: Object.entries(properties).map(([name, value]) => ({ name, value })) });
}

/** One queue, and no limit on applications or on assignments for each heartbeat. */
export function atItsBest(mode: Mode): Properties {
  return {
    [`${CAPACITY}.root.queues`]: "default",
    [`${CAPACITY}.root.default.capacity`]: 100,
    [`${CAPACITY}.maximum-applications`]: 10_000_000,
    [`${CAPACITY}.maximum-am-resource-percent`]: 1,
    [`${CAPACITY}.node-locality-delay`]: -1,
    [`${CAPACITY}.per-node-heartbeat.maximum-offswitch-assignments`]: 1000,
    [`${CAPACITY}.schedule-asynchronously.enable`]: mode === "asynchronous",
    [`${CAPACITY}.resource-calculator`]: "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator",
  };
}

/** Writes yarn-site.xml into `directory`, and returns the arguments for `java` that come before a class's name. */
export async function javaOptions(directory: string, properties: Properties): Promise<string[]> {
  const site = {
    "hadoop.tmp.dir": directory,
    "yarn.resourcemanager.hostname": "127.0.0.1",
    "yarn.nodemanager.hostname": "127.0.0.1",
    "yarn.nodemanager.log-dirs": join(directory, "logs"),
    "yarn.nodemanager.disk-health-checker.enable": false,
    "yarn.nodemanager.vmem-check-enabled": false,
    "yarn.resourcemanager.connect.retry-interval.ms": 50,
    "ipc.client.connect.retry.interval": 50,
    "yarn.scheduler.maximum-allocation-mb": 16_384,
    ...properties,
  };
  writeFileSync(join(directory, "yarn-site.xml"), hadoopXml(site));
  const classes = `${directory}:${await yarnClasses()}`;
  return ["--add-opens=java.base/java.lang=ALL-UNNAMED", `-Djava.io.tmpdir=${directory}`, "-cp", classes];
}

export interface Yarn {
  daemons: Daemons;
  processes: Processes;
  startedAt: number;
  /** Starts one of the drivers in java/. */
  drive(driver: string, args: (string | number)[]): Daemon;
}

export async function withYarn<T>(
  roles: ("ResourceManager" | "NodeManager")[],
  properties: Properties,
  work: (yarn: Yarn) => Promise<T>,
  javaFlags: string[] = [],
): Promise<T> {
  return withDaemons(async (daemons) => {
    const options = [...javaFlags, ...(await javaOptions(daemons.directory, properties))];
    const env = { ...process.env, HADOOP_YARN_HOME: daemons.directory };
    const drive: Yarn["drive"] = (main, args) =>
      daemons.start(main, "java", [...options, main, ...args.map(String)], env);
    const startedAt = performance.now();
    const processes = Object.fromEntries(
      roles.map((role) => [role, drive(`${SERVER}.${role.toLowerCase()}.${role}`, []).pid]),
    );
    const nodes = async () =>
      (await rest<{ clusterMetrics: { activeNodes: number } }>("metrics")).clusterMetrics.activeNodes;
    if (roles.length > 0) await daemons.until("YARN", async () => (await nodes()) === roles.length - 1, 50);
    return work({ daemons, processes, startedAt, drive });
  });
}

/** The ResourceManager that `withYarn` started. With a body it posts. */
export async function rest<T>(path: string, body?: object): Promise<T> {
  const answer = await request(`http://127.0.0.1:8088/ws/v1/cluster/${path}?user.name=root`, {
    method: body ? "POST" : "GET",
    headers: { "content-type": "application/json" },
    body: body && JSON.stringify(body),
  });
  const text = await answer.body.text();
  if (answer.statusCode >= 300) throw new Error(`YARN answered ${answer.statusCode}: ${text}`);
  return JSON.parse(text || "{}");
}

export async function newApplication(): Promise<string> {
  return (await rest<{ "application-id": string }>("apps/new-application", {}))["application-id"];
}

export async function submitApplication(id: string, command: string): Promise<string> {
  await rest("apps", {
    "application-id": id,
    "application-name": "bench",
    "am-container-spec": { commands: { command } },
    "max-app-attempts": 1,
    resource: { memory: 1024, vCores: 1 },
  });
  return id;
}
