import { readQueueFile } from "../../src/compat/yarn/config/queue-file.ts";
import { toJobSpec } from "../../src/formats/job-file/job-file.ts";
import { parseResources } from "../../src/formats/values/resources.ts";
import { SimulatedCluster } from "../simulation/cluster.ts";
import { simulatedCommand } from "../simulation/machine.ts";

/**
 * The production actors on the virtual clock, with one manager and no faults. `nodes` holds each node's resources, and
 * `queues` the text of a queue file.
 */
export function simulate({ nodes = [], queues = undefined, ...settings }) {
  const cluster = new SimulatedCluster(settings);
  const runs = [];
  let keys = 0;
  cluster.witnesses.push({ started: (run) => runs.push(run) });
  cluster.startManager("manager", true);
  const addNode = (resources) => cluster.addNode(`node-${cluster.machines.size + 1}`, parseResources(resources));
  for (const resources of nodes) addNode(resources);
  const applyQueues = (text) => cluster.ask("control", "queues.apply", { config: readQueueFile(text) });
  if (queues) applyQueues(queues);
  cluster.clock.run(1000);
  const origin = cluster.clock.now();

  return {
    cluster,
    /** Every start of a process, as the machines saw it. */
    runs,
    addNode,
    applyQueues,
    runsOf: (job) => runs.filter((run) => run.allocation.job === job),
    running: (job) => runs.filter((run) => run.allocation.job === job && !run.end).length,
    /** Seconds since the cluster was ready. */
    secondsAt: (time) => (time - origin) / 1000,
    advance: (seconds) => cluster.clock.run(seconds * 1000),
    /** Takes a job file's fields, and what its simulated tasks do. Returns the id. */
    submit({ user = "ana", seconds = 3600, exitCode = 0, stubborn = false, key = `test-${++keys}`, ...file } = {}) {
      const command = file.groups ? undefined : simulatedCommand(seconds * 1000, { exitCode, stubborn });
      const spec = toJobSpec({ command, ...file });
      const submission = { user, spec, key, fingerprint: JSON.stringify(spec), keepKeyMs: 86_400_000 };
      return cluster.ask(cluster.layout.submissionShard(user, key), "job.submit", submission).id;
    },
    job: (id) => cluster.ask(cluster.layout.jobShard(id), "job.get", { id }).job ?? cluster.finishedJobs().get(id),
    cancel: (id, by = { user: "ana", groups: [], role: "user" }) =>
      cluster.ask(cluster.layout.jobShard(id), "job.cancel", { id, by }),
    queue: (path) => cluster.ask("scheduler", "scheduler.queues", {}).queues.find((queue) => queue.path === path),
    nodes: () => cluster.layout.nodeShards.flatMap((shard) => cluster.ask(shard, "nodes.list", {}).nodes),
  };
}
