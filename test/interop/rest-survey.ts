// Brings a cluster to one state through YARN's REST API alone, and notes every answer on the way.
import { parseXml } from "@rgrove/parse-xml";
import { until } from "../../bench/measure.ts";
import { CAPACITY } from "../../bench/peers/yarn.ts";

export const QUEUES = Object.fromEntries(
  Object.entries({
    "root.queues": "default,team",
    "root.default.capacity": 40,
    "root.team.capacity": 60,
    "root.team.queues": "train,serve",
    "root.team.train.capacity": 50,
    "root.team.serve.capacity": 50,
    "maximum-am-resource-percent": 1,
  }).map(([key, value]) => [`${CAPACITY}.${key}`, value]),
);
export const SITE = { "yarn.cluster.max-application-priority": 10 };

export async function survey(url, { headers = {}, query = "" }) {
  const answers = {};
  async function call(method, path, body, accept = "application/json") {
    const target = path.startsWith("http") ? path : `${url}/ws/v1/cluster/${path}`;
    const response = await fetch(target + (target.includes("?") ? "&" : "?") + query, {
      method,
      headers: { ...headers, accept, ...(body && { "content-type": "application/json" }) },
      body: body && JSON.stringify(body),
    });
    const text = await response.text();
    return { status: response.status, body: /^[{[]/.test(text) ? JSON.parse(text) : text };
  }
  async function note(name, method, path, body) {
    answers[name] = await call(method, path, body);
    if (method === "GET") answers[name].xml = (await call(method, path, body, "application/xml")).body;
    return answers[name].body;
  }
  async function submit(command) {
    const id = (await note("new application", "POST", "apps/new-application"))["application-id"];
    await note("submit", "POST", "apps", {
      "application-id": id,
      "application-name": "survey",
      "application-type": "YARN",
      queue: "train",
      "am-container-spec": { commands: { command }, environment: { entry: [{ key: "A", value: "b" }] } },
      "application-tags": { tag: ["one"] },
      "max-app-attempts": 1,
      resource: { memory: 1024, vCores: 1 },
    });
    return id;
  }
  const app = async (id) => (await call("GET", `apps/${id}`)).body.app;

  await note("no apps", "GET", "apps");
  const failed = await submit("exit 3");
  await until("a failure", async () => (await app(failed))?.state === "FAILED", 200, 90_000);
  const id = await submit("echo hello > <LOG_DIR>/stdout; sleep 600");
  await until("a master", async () => (await app(id))?.amContainerLogs, 200, 90_000);
  for (const path of ["info", "metrics", "scheduler", "scheduler-conf", "apps", "nodes", "get-node-labels"])
    await note(path, "GET", path);
  for (const path of [
    "get-node-to-labels",
    "label-mappings",
    "apps?states=nonsense",
    "nodes?states=LOST",
    "apps/nonsense",
  ])
    await note(path, "GET", path);
  for (const path of ["appstatistics?states=accepted,failed&applicationTypes=yarn", "apps?limit=0", "nodes/nowhere:1"])
    await note(path, "GET", path);
  await note("unknown app", "GET", `apps/${id.replace(/\d+$/, "9999")}`);
  await note("failed app", "GET", `apps/${failed}`);
  await note("app", "GET", `apps/${id}`);
  for (const part of ["state", "queue", "priority", "timeouts", "timeouts/LIFETIME"])
    await note(part, "GET", `apps/${id}/${part}`);
  const [attempt] = (await note("attempts", "GET", `apps/${id}/appattempts`)).appAttempts.appAttempt;
  const containers = `apps/${id}/appattempts/${attempt.appAttemptId}/containers`;
  await note("containers", "GET", containers);
  await note("container", "GET", `${containers}/${attempt.containerId}`);
  await note("attempt", "GET", `apps/${id}/appattempts/${attempt.appAttemptId}`);
  await note("node", "GET", `nodes/${attempt.nodeId}`);
  await note("node labels", "GET", `nodes/${attempt.nodeId}/get-labels`);
  const node = `http://${attempt.nodeHttpAddress}/ws/v1/node`;
  await until(
    "a running container",
    async () => (await call("GET", `${node}/containers/${attempt.containerId}`)).body.container?.state === "RUNNING",
    200,
    90_000,
  );
  for (const path of ["info", "apps", "containers"]) await note(`node ${path}`, "GET", `${node}/${path}`);
  await note("node app", "GET", `${node}/apps/${id}`);
  await note("node container", "GET", `${node}/containers/${attempt.containerId}`);
  await note("set priority", "PUT", `apps/${id}/priority`, { priority: 3 });
  await note("move", "PUT", `apps/${id}/queue`, { queue: "serve" });
  await note("move nowhere", "PUT", `apps/${id}/queue`, { queue: "nowhere" });
  const expiryTime = new Date(Date.now() + 3_600_000).toISOString().replace("Z", "+0000");
  await note("set timeout", "PUT", `apps/${id}/timeout`, { timeout: { type: "LIFETIME", expiryTime } });
  await note("set another state", "PUT", `apps/${id}/state`, { state: "RUNNING" });
  await note("resize node", "POST", `nodes/${attempt.nodeId}/resource`, {
    resource: { memory: 4096, vCores: 4 },
    overCommitTimeout: -1,
  });
  await call("PUT", `apps/${id}/state`, { state: "KILLED" });
  await until("the kill", async () => (await app(id)).state === "KILLED", 200, 90_000);
  await note("kill", "PUT", `apps/${id}/state`, { state: "KILLED" });
  return answers;
}

/** Every path in `value`, with the type that is there. The items of a list share a path. */
function jsonFields(value, path) {
  if (Array.isArray(value)) return value.flatMap((item) => jsonFields(item, `${path}[]`));
  if (value === null || typeof value !== "object") return [`${path}: ${value === null ? null : typeof value}`];
  return [`${path}: object`, ...Object.entries(value).flatMap(([key, child]) => jsonFields(child, `${path}.${key}`))];
}

/** The path of every element and attribute. */
function xmlFields({ name, attributes, children }, parent) {
  const path = `${parent}.${name}`;
  return [
    path,
    ...Object.keys(attributes).map((attribute) => `${path}.@_${attribute}`),
    ...children.filter(({ type }) => type === "element").flatMap((child) => xmlFields(child, path)),
  ];
}

function fieldsIn({ body, xml }) {
  const isXml = typeof xml === "string" && xml.startsWith("<");
  return new Set([...jsonFields(body, "json"), ...(isXml ? xmlFields(parseXml(xml).root, "xml") : [])]);
}

/** What is in YARN's answers and not in Heddle's. */
export function differences(yarn, heddle) {
  return Object.entries(yarn).flatMap(([name, theirs]) => {
    const ours = heddle[name];
    if (ours.status !== theirs.status) return [`${name}: the status is ${ours.status}, not ${theirs.status}`];
    const present = fieldsIn(ours);
    return [...fieldsIn(theirs)].filter((field) => !present.has(field)).map((field) => `${name}: ${field}`);
  });
}
