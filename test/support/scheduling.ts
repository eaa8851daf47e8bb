import { parseResources } from "../../src/formats/values/resources.ts";
import { simulate } from "./simulate.ts";

export const ADMINISTRATOR = { user: "root", groups: [], role: "administrator" };

/** A simulated cluster, with what tests of scheduling ask of it. A node is its resources, or `{ resources, ...settings }`. */
export function scheduling({ nodes = [], ...settings }) {
  const sim = simulate({ nodes: nodes.map((node) => node.resources ?? node), ...settings });
  const { cluster } = sim;
  const configure = (name, patch) =>
    cluster.ask(cluster.layout.nodeShard(name), "nodes.configure", { scope: "node", name, patch, by: "root" });
  for (const [at, node] of nodes.entries()) {
    const { resources, ...patch } = node;
    if (resources) configure(`node-${at + 1}`, patch);
  }
  const ask = (id, method, request) => cluster.ask(cluster.layout.jobShard(id), method, { id, ...request });
  const why = (id) => cluster.ask("scheduler", "scheduler.why", { jobs: [id] }).reasons[0];
  return {
    ...sim,
    configure,
    why,
    codes: (id) => why(id).map(({ code }) => code),
    /** The second at which the job's first task started. */
    startOf: (id) => sim.runsOf(id)[0] && Math.round(sim.secondsAt(sim.runsOf(id)[0].startedAt)),
    placesOf: (id) =>
      sim
        .runsOf(id)
        .flatMap(({ machine, end }) => (end ? [] : [machine.name]))
        .sort(),
    change: (id, change) => ask(id, "job.change", { by: ADMINISTRATOR, change }),
    resize: (id, container, resources, more = {}) =>
      ask(id, "job.resize", { by: ADMINISTRATOR, container, resources: parseResources(resources), ...more }),
    ask,
  };
}
