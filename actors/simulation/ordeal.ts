import { parseQueueYaml } from "../../src/model/queue-file.ts";
import { addResources, type Resources } from "../../src/model/resources.ts";
import type { ShardName } from "../../src/protocol/layout.ts";
import type { NodeView } from "../../src/protocol/nodes.ts";
import { SimulatedCluster } from "./cluster.ts";
import { FAULTS } from "./faults.ts";
import { Judge, type Rules } from "./judge.ts";
import { simulatedMasters } from "./masters.ts";
import { CALM } from "./network.ts";
import { People } from "./people.ts";
import { maximaOf, PARTITION, randomCapacity, randomQueueFile } from "./workload.ts";

const STORM_MS = 40_000;
const NODE_LOSS_MS = 30_000;
/** Idle beacons and heartbeats are most of a seed's cost, so only one seed in five has the real rates. */
const SPARSE = { beaconMs: 1500, takeoverMs: 5000, heartbeatMs: 2500 };
const PATIENCE_MS = 1_200_000;
/** Longer than any frame straggles. */
const SETTLE_MS = 7000;

/**
 * One seed: a random cluster and workload under faults, then calm until all work has ended. It throws when a rule is
 * broken. `tamper` lets a test take a safeguard out, to show that this notices.
 */
export function runOrdeal(seed: number, tamper?: (cluster: SimulatedCluster) => void): SimulatedCluster {
  const timings = { nodeLossMs: NODE_LOSS_MS, ...(seed % 5 !== 0 && SPARSE) };
  const cluster = new SimulatedCluster({ seed, shardCount: 1 + (seed % 3), timings });
  const { clock } = cluster;
  tamper?.(cluster);
  const rules = build(cluster);
  const judge = new Judge(cluster, rules);
  cluster.witnesses.push(judge, simulatedMasters(cluster));
  const people = new People(cluster, judge, rules.labelled !== undefined);
  storm(cluster, judge, people);
  const calmAt = clock.now();

  const hasEnded = (): boolean =>
    cluster.finishedJobs().size >= judge.submitted.size &&
    [...cluster.machines.values()].every(({ remembered }) => remembered === 0);
  for (const deadline = clock.now() + PATIENCE_MS; !hasEnded() && clock.now() < deadline; ) clock.run(2000);
  // A manager that has come back is handed its shards after two takeover times, and that must not fall in the check.
  clock.run(Math.max(SETTLE_MS, calmAt + 3 * cluster.timings.takeoverMs - clock.now()));
  // The last fault may have left a shard that has yet to hear from its nodes.
  const nodesOf = (shard: ShardName): NodeView[] => cluster.ask(shard, "nodes.list", {}).nodes;
  if (cluster.layout.nodeShards.flatMap(nodesOf).some(({ state }) => state !== "ready")) clock.run(SETTLE_MS);
  judge.checkEnd();
  return cluster;
}

function build(cluster: SimulatedCluster): Rules {
  const { random, layout } = cluster;
  const greatestSkewMs = random.pick([0, 500, 30_000]);
  cluster.skewOfNext = () => random.between(-greatestSkewMs, greatestSkewMs);
  for (let manager = random.between(1, 3); manager > 0; manager--) cluster.startManager(`manager-${manager}`);
  const exclusive = random.chance(0.5);
  cluster.ask("control", "queues.apply", { config: parseQueueYaml(randomQueueFile(random, exclusive)) });
  const total: Resources = {};
  for (let node = random.between(2, 4) - 1; node >= 0; node--) {
    addResources(total, cluster.addNode(`node-${node}`, randomCapacity(random, node)).capacity);
  }
  const labelled = random.chance(0.4) ? "node-labelled" : undefined;
  if (labelled) {
    const patch = { partition: PARTITION };
    cluster.ask(layout.nodeShard(labelled), "nodes.configure", {
      scope: "node",
      name: labelled,
      patch,
      by: "operator",
    });
    cluster.addNode(labelled, randomCapacity(random, 1));
  }
  return { maxima: maximaOf(total), labelled, exclusive };
}

function storm(cluster: SimulatedCluster, judge: Judge, people: People): void {
  const { random, clock, network } = cluster;
  const severity = random.pick([0, 0.02, 0.1]);
  network.weather = {
    drop: severity,
    repeat: severity,
    straggle: severity / 10,
    journalFailure: severity / 3,
    longestDelayMs: random.pick([1, 10, 40]),
  };
  const scatter = (count: number, action: (index: number) => void): void => {
    for (let index = 0; index < count; index++) clock.after(random.between(0, STORM_MS), () => action(index));
  };
  let calmAt = 0;
  scatter(random.between(5, 22), (index) => people.submit(`job-${index}`));
  scatter(random.between(0, 2), () => people.reserve());
  scatter(random.between(0, 1), () => people.drain());
  scatter(random.between(0, 12), () => {
    calmAt = Math.max(calmAt, clock.now() + random.pick(FAULTS)(cluster, judge));
  });
  clock.run(STORM_MS);
  // Frames still take time, or work that bounces until a lost frame is resent would stop the clock.
  network.weather = { ...CALM, longestDelayMs: 2 };
  clock.run(Math.max(judge.drained.size > 0 ? SETTLE_MS : 0, calmAt - clock.now()));
}
