// Seeded queue files and demands, and how Heddle's scheduler shares an empty cluster between them.

import { CAPACITY, hadoopXml } from "../../bench/peers/yarn.ts";
import { SchedulerRig } from "../../bench/scheduler-rig.ts";
import { readQueueFile } from "../../src/compat/yarn/config/queue-file.ts";
import { Random } from "../../src/simulator/clock/random.ts";

const USERS = ["ana", "bo", "cy", "dee"];
const NODE = { memory: 65_536, vcores: 64 };

/** Whole percentages of at least 10 that add up to 100. */
function split(random, count) {
  const parts = Array(count).fill(10);
  for (let left = 100 - 10 * count; left > 0; left -= 5) parts[random.between(0, count - 1)] += 5;
  return parts;
}

export function scenario(seed) {
  const random = new Random(seed);
  const sometimes = (odds) => random.between(1, odds) === 1;
  const nodes = random.between(2, 4);
  const mode = random.pick(["percent", "percent", "weight", "absolute"]);
  const dominant = sometimes(2);
  const keys = { "maximum-am-resource-percent": 1 };
  if (dominant) keys["resource-calculator"] = "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator";
  const leaves = [];

  function fill(parent, containers, depth) {
    const parts = split(random, random.between(2, 3));
    keys[`${parent}.queues`] = parts.map((_, at) => "abc"[at]).join();
    for (const [at, percent] of parts.entries()) {
      const path = `${parent}.${"abc"[at]}`;
      const own = Math.floor((containers * percent) / 100);
      const forms = { percent, weight: `${percent / 5}w`, absolute: `[memory=${own * 1024},vcores=${own}]` };
      keys[`${path}.capacity`] = forms[mode];
      if (mode !== "absolute" && sometimes(3)) keys[`${path}.maximum-capacity`] = random.between(percent, 100);
      if (depth < 3 && own >= 40 && sometimes(2)) fill(path, own, depth + 1);
      else leaves.push(path);
    }
  }
  fill("root", nodes * NODE.vcores, 1);
  for (const path of leaves) {
    if (!sometimes(4)) keys[`${path}.user-limit-factor`] = random.pick([0.5, 1.5, 2, 4, -1]);
    if (sometimes(2)) keys[`${path}.minimum-user-limit-percent`] = random.pick([10, 25, 50]);
    if (sometimes(3)) keys[`${path}.ordering-policy`] = "fair";
    const weight = sometimes(5) ? random.pick([0.5, 1]) : undefined;
    // Without a factor, YARN makes a ceiling of the weight. docs/yarn.md lists that.
    if (weight && keys[`${path}.user-limit-factor`] !== -1) keys[`${path}.user-settings.ana.weight`] = weight;
  }
  const sizes = sometimes(2)
    ? [[1, 1]]
    : [
        [1, 1],
        [2, 2],
        [2, 1],
      ];
  const demands = Array.from({ length: random.between(2, 9) }, () => {
    const [gibibytes, vcores] = random.pick(sizes);
    const count = sometimes(3) ? random.between(1, 30) : 300;
    return {
      user: random.pick(USERS),
      queue: random.pick(leaves),
      count,
      resources: { memory: 1024 * gibibytes, vcores },
    };
  });
  const xml = hadoopXml(Object.fromEntries(Object.entries(keys).map(([key, value]) => [`${CAPACITY}.${key}`, value])));
  return { seed, nodes, keys, xml, demands };
}

/** The line that asks java/Oracle.java the same. */
export function question({ nodes, demands }, file) {
  const words = demands.map(({ user, queue, count, resources }) => [
    user,
    queue,
    count,
    resources.memory,
    resources.vcores,
  ]);
  return [file, nodes, NODE.memory, NODE.vcores, ...words].join(" ");
}

/** How many containers each demand gets. */
export function settle({ nodes, xml, demands }) {
  const rig = new SchedulerRig(readQueueFile(xml));
  for (let node = 0; node < nodes; node++) {
    rig.tell({
      kind: "node",
      name: `node-${node}`,
      offer: { incarnation: "", capacity: NODE, unclaimed: {}, open: true },
    });
  }
  for (const [at, { user, queue, count, resources }] of demands.entries()) {
    const job = { id: at + 1, user, queue, submittedAt: at };
    rig.tell({ kind: "demand", job, asks: [{ id: 0, resources, count }], lastGrant: 0 });
  }
  rig.settle();
  return demands.map((_, at) => rig.grants.filter(({ allocation }) => allocation.job === at + 1).length);
}

/** The queues, and the users in each leaf, whose memory differs by more than the largest container. */
export function disagreements({ demands }, heddle, yarn) {
  const held = new Map();
  for (const [at, { user, queue, resources }] of demands.entries()) {
    const paths = queue.split(".").map((_, depth, names) => names.slice(0, depth + 1).join("."));
    for (const holder of [...paths, `${user} in ${queue}`]) {
      const [ours, theirs] = held.get(holder) ?? [0, 0];
      held.set(holder, [ours + heddle[at] * resources.memory, theirs + yarn[at] * resources.memory]);
    }
  }
  const largest = Math.max(...demands.map(({ resources }) => resources.memory));
  return [...held]
    .filter(([, [ours, theirs]]) => Math.abs(ours - theirs) > largest)
    .map(([holder, [ours, theirs]]) => `${holder}: Heddle ${ours / 1024} GiB, YARN ${theirs / 1024} GiB`);
}
