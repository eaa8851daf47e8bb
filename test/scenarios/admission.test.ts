import fc from "fast-check";
import { expect, test } from "vitest";
import { toJobSpec } from "../../src/formats/job-file/job-file.ts";
import { simulatedCommand } from "../simulation/machine.ts";
import { capacityXml } from "../support/hadoop-xml.ts";
import { simulate } from "../support/simulate.ts";

const NODE = "memory=16Gi,vcores=16";
const ANA = { user: "ana", groups: [], role: "user" };

function cluster(queues, settings = {}) {
  const sim = simulate({ nodes: [NODE], queues, ...settings });
  const { layout } = sim.cluster;
  let keys = 0;
  const counts = () => sim.cluster.ask("control", "queues.list", {}).queues;
  return {
    ...sim,
    /** The queue that a job of this user lands in. */
    queueOf(user, groups = [], file = {}) {
      const submission = {
        user,
        groups,
        spec: toJobSpec({ command: simulatedCommand(1000), ...file }),
        key: `own-${++keys}`,
        fingerprint: "",
        keepKeyMs: 1,
      };
      return sim.job(sim.cluster.ask(layout.submissionShard(user, submission.key), "job.submit", submission).id).queue;
    },
    counts: (path) => counts().find((queue) => queue.path === path),
    paths: () => counts().map(({ path }) => path),
    why: (job) => sim.cluster.ask("control", "queues.why", { job }).reasons,
    change: (id, change, by = ANA) => sim.cluster.ask(layout.jobShard(id), "job.change", { id, by, change }).job,
    restart: () => sim.cluster.startManager("manager", true),
  };
}

test("a job that names no queue goes to the only leaf, else to default, else is told the choices", () => {
  expect(cluster("queues: {a: {queues: {b: {}}}}").queueOf("ana")).toBe("root.a.b");
  expect(cluster("queues: {a: {queues: {default: {}}}, default: {}}").queueOf("ana")).toBe("root.default");
  expect(() => cluster("queues: {a: {}, b: {}}").queueOf("ana")).toThrow(
    /names no queue.*--queue from root\.a, root\.b/,
  );
});

test("mappings place a job by user and group, unless it names a queue", () => {
  const sim = cluster(
    capacityXml({
      "root.queues": "default,ops,lab,people",
      ...{ "root.default.capacity": 10, "root.ops.capacity": 20, "root.lab.capacity": 20, "root.people.capacity": 50 },
      ...{ "root.people.auto-create-child-queue.enabled": true, "root.people.leaf-queue-template.capacity": 50 },
      "queue-mappings": "u:ana:ops,g:staff:people.%user,u:%user:%secondary_group",
    }),
  );
  expect(sim.queueOf("ana", ["staff"])).toBe("root.ops");
  expect(sim.queueOf("ana", [], { queue: "lab" })).toBe("root.lab");
  expect(sim.queueOf("b.o", ["other", "staff"])).toBe("root.people.b_dot_o");
  expect(sim.queueOf("cy", ["ops", "none", "lab"])).toBe("root.lab");
  expect(sim.queueOf("di", ["ops"])).toBe("root.default");
});

test("JSON rules skip, set the default and reject", () => {
  const rules = [
    { type: "user", matches: "*", policy: "specified", create: false },
    { type: "application", matches: "nightly", policy: "setDefaultQueue", value: "root.b" },
    { type: "user", matches: "eve", policy: "reject" },
    { type: "user", matches: "*", policy: "user", fallbackResult: "placeDefault" },
  ];
  const sim = cluster(
    capacityXml({
      ...{
        "root.queues": "default,b,ana",
        "root.default.capacity": "1w",
        "root.b.capacity": "1w",
        "root.ana.capacity": "1w",
      },
      ...{
        "mapping-rule-format": "json",
        "mapping-rule-json": JSON.stringify({ rules }),
        "queue-mappings-override.enable": true,
      },
    }),
  );
  expect(sim.queueOf("eve", [], { queue: "b" })).toBe("root.b");
  expect(sim.queueOf("ana", [], { queue: "missing" })).toBe("root.ana");
  expect([sim.queueOf("bo"), sim.queueOf("bo", [], { name: "nightly" })]).toEqual(["root.default", "root.b"]);
  expect(() => sim.queueOf("eve")).toThrow(/placement rule 3 turns away/);
});

test("a list keeps out those whom neither it nor one above names, and leaves other queues open", () => {
  const sim = cluster(
    "queues: {open: {}, ml: {administerAcl: [boss], submitAcl: {groups: [ml]}, queues: {train: {submitAcl: [bo]}}}}",
  );
  for (const [user, groups] of [
    ["bo", []],
    ["cy", ["ml"]],
    ["boss", []],
  ])
    expect(sim.queueOf(user, groups, { queue: "train" })).toBe("root.ml.train");
  expect(() => sim.queueOf("eve", ["staff"], { queue: "train" })).toThrow(
    /user eve \(groups staff\) may not submit to root\.ml\.train/,
  );
  expect(sim.queueOf("eve", [], { queue: "open" })).toBe("root.open");
  const administers = (user) =>
    sim.cluster.ask("control", "queues.administers", { queue: "root.ml.train", by: { ...ANA, user } }).allowed;
  expect([administers("boss"), administers("bo")]).toEqual([true, false]);
});

test("a stopped queue drains, refuses new jobs, and can be removed once it is empty", () => {
  const sim = cluster("queues: {a: {}, b: {}}");
  const id = sim.submit({ queue: "a", seconds: 5, count: 20 });
  sim.applyQueues("queues: {a: {state: stopped}, b: {}}");
  expect(sim.counts("root.a").state).toBe("draining");
  expect(() => sim.submit({ queue: "a" })).toThrow(/root\.a is stopped and draining/);
  sim.advance(12);
  expect(sim.job(id).state).toBe("succeeded");
  expect(sim.counts("root.a")).toMatchObject({ state: "stopped", jobs: 0, submitted: 1, succeeded: 1 });
  sim.applyQueues("queues: {b: {}}");
  expect(sim.paths()).toEqual(["root", "root.b"]);
});

test("parallel limits of a parent and of a user hold together, by priority then age, also across a restart", () => {
  const sim = cluster(
    "users: {ana: {maxParallelApplications: 1}}\nqueues: {p: {maxParallelApplications: 2, queues: {a: {}, b: {}}}}",
  );
  const submit = (user, queue, more = {}) => sim.submit({ user, queue, ...more });
  const ids = [
    submit("ana", "a"),
    submit("ana", "b"),
    submit("bo", "a"),
    submit("bo", "b"),
    submit("cy", "a", { priority: 5 }),
  ];
  const running = () => {
    sim.advance(2);
    return ids.map(sim.running);
  };
  expect(running()).toEqual([1, 0, 1, 0, 0]);
  expect(sim.job(ids[3]).waiting).toMatchObject([
    { code: "parallel-limit", message: "root.p has 2 of the 2 jobs that may be active at once" },
  ]);
  expect(sim.why(ids[1]).map(({ message }) => message.split(" has ")[0])).toEqual(["root.p", "user ana"]);
  sim.restart();
  expect(running()).toEqual([1, 0, 1, 0, 0]);
  expect(sim.counts("root")).toMatchObject({ jobs: 5, activeJobs: 2, runningJobs: 2, pendingJobs: 3 });
  sim.cancel(ids[2], { ...ANA, user: "bo" });
  expect(running()).toEqual([1, 0, 0, 0, 1]);
  sim.cancel(ids[4], { ...ANA, user: "cy" });
  expect(running()).toEqual([1, 0, 0, 1, 0]);
  sim.applyQueues("queues: {p: {queues: {a: {}, b: {}}}}");
  expect(running()).toEqual([1, 1, 0, 1, 0]);
});

test("whatever comes, goes and moves, no parallel limit is passed and no job waits without a full one", () => {
  const limits = { "root.p": 3, "root.p.a": 2, "root.c": 1 };
  const queues = `maxParallelApplicationsPerUser: 2
queues: {p: {maxParallelApplications: 3, queues: {a: {maxParallelApplications: 2}, b: {}}}, c: {maxParallelApplications: 1}}`;
  const step = fc.record({
    act: fc.constantFrom("submit", "submit", "submit", "cancel", "move", "apply"),
    user: fc.constantFrom("ana", "bo", "cy"),
    queue: fc.constantFrom("a", "b", "c"),
    pick: fc.nat(20),
  });
  const property = fc.property(fc.array(step, { minLength: 30, maxLength: 40 }), (steps) => {
    // With no node nothing starts, and only a job that has started may carry its slot into a full queue.
    const sim = cluster(queues, { nodes: [] });
    const ids = [];
    const by = { ...ANA, role: "administrator" };
    for (const { act, user, queue, pick } of steps) {
      const at = pick % ids.length;
      if (act === "submit" || ids.length === 0) ids.push(sim.submit({ user, queue, priority: pick % 3 }));
      else if (act === "cancel") sim.cancel(ids.splice(at, 1)[0], by);
      else if (act === "move") sim.change(ids[at], { queue, priority: pick % 3 }, by);
      else sim.applyQueues(queues);
      sim.advance(0.1);
      for (const [path, limit] of Object.entries(limits))
        expect(sim.counts(path).activeJobs).toBeLessThanOrEqual(limit);
      const root = sim.counts("root");
      expect(root.jobsByUser.filter(({ activeJobs }) => activeJobs > 2)).toEqual([]);
      expect(ids.filter((id) => sim.why(id).length > 0)).toHaveLength(ids.length - root.activeJobs);
      expect(ids.filter((id) => sim.job(id).waiting?.length)).toHaveLength(ids.length - root.activeJobs);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 6 });
});

test("a job that waits for another takes no parallel slot from it", () => {
  const sim = cluster("queues: {a: {maxParallelApplications: 1}}");
  const first = sim.submit({ seconds: 1 });
  const ids = [first, sim.submit({ seconds: 1, after: [first], priority: 9 }), sim.submit({ seconds: 1 })];
  sim.advance(6);
  expect(ids.map((id) => sim.job(id).state)).toEqual(["succeeded", "succeeded", "succeeded"]);
});

test("the limit on jobs is split by capacity and user limit, as in YARN", () => {
  const sim = cluster(
    capacityXml({
      "maximum-applications": 10,
      "root.queues": "a,b",
      "root.a.capacity": 40,
      "root.b.capacity": 60,
      "root.a.minimum-user-limit-percent": 50,
    }),
  );
  const submit = (user) => sim.submit({ user, queue: "a" });
  for (const user of ["ana", "ana", "bo"]) submit(user);
  expect(() => submit("ana")).toThrow(/user ana has 2 unfinished jobs in root\.a, and one user may have 2/);
  submit("bo");
  expect(() => submit("cy")).toThrow(/root\.a has 4 unfinished jobs, and may have 4/);
});

test("what no cluster could run is refused with the numbers, and what only this one cannot is accepted", () => {
  const sim = cluster(
    "queues: {a: {maximumAllocation: vcores=4, maximum: memory=64Gi, userMaximum: gpu=8, maxRunTime: 1h, labels: [x]}}",
  );
  expect(() => sim.submit({ resources: "vcores=5" })).toThrow(
    /asks for vcores=5, but the largest that root\.a allows is vcores=4/,
  );
  expect(() => sim.submit({ resources: "memory=65Gi" })).toThrow(
    /memory=65Gi, but the maximum of root\.a is memory=64Gi/,
  );
  expect(() => sim.submit({ resources: "gpu=3", count: 3, gang: true })).toThrow(
    /gang asks for gpu=9, but one user may hold only gpu=8/,
  );
  expect(() => sim.submit({ timeLimit: "2h" })).toThrow(/2h, but the longest that root\.a allows is 1h/);
  expect(() => sim.submit({ partition: "y" })).toThrow(/may not use the partition y/);
  expect(sim.job(sim.submit({ resources: "memory=32Gi,gpu=3", count: 3 })).state).toBe("pending");
});

test("requests are rounded up under an XML file, and kept as asked under Heddle's", () => {
  const granted = (queues) => {
    const sim = cluster(queues);
    sim.submit({ resources: "memory=1100,vcores=3" });
    sim.advance(1);
    return sim.runs[0].allocation.resources;
  };
  expect(granted(capacityXml({ "root.queues": "a", "root.a.capacity": 100 }))).toEqual({ memory: 2048, vcores: 3 });
  expect(granted("queues: {a: {}}")).toEqual({ memory: 1100, vcores: 3 });
});

test("a queue's times and priority ceiling apply to its jobs", () => {
  const sim = cluster(
    "queues: {run: {defaultRunTime: 5s}, life: {maxLifetime: 10s, maxPriority: 3, priorityAcls: [{users: [ana], maxPriority: 9}]}}",
  );
  const [short, mortal] = [sim.submit({ queue: "run" }), sim.submit({ queue: "life", lifetime: "1h", priority: 7 })];
  expect(sim.job(mortal).priority).toBe(3);
  expect(() => sim.submit({ user: "bo", queue: "life", priority: 1 })).toThrow(/priority of at most 0/);
  sim.advance(8);
  expect([sim.job(short).state, sim.job(mortal).state]).toEqual(["failed", "running"]);
  sim.advance(8);
  expect(sim.job(mortal).message).toMatch(/lifetime of 10s/);
});

test("a move takes the job's counts and containers along, and a refused one changes nothing", () => {
  const sim = cluster("queues: {a: {maxParallelApplications: 1}, b: {}, closed: {submitAcl: [bo]}}");
  const [first, second, third] = [1, 2, 3].map(() => sim.submit({ queue: "a" }));
  sim.advance(1);
  expect(() => sim.change(first, { queue: "closed" })).toThrow(/may not submit to root\.closed/);
  expect(sim.change(third, { priority: 4 }).priority).toBe(4);
  expect(sim.change(first, { queue: "b" }).queue).toBe("root.b");
  sim.advance(1);
  expect([first, second, third].map(sim.running)).toEqual([1, 0, 1]);
  expect(["root.a", "root.b"].map((path) => [sim.counts(path).jobs, sim.queue(path).containers])).toEqual([
    [2, 1],
    [1, 1],
  ]);
});

test("a queue is created from its template for an accepted job only, and goes once it has been empty", () => {
  const sim = cluster(
    "queues: {a: {}, p: {autoCreate: {expiry: 10s, maxQueues: 2, leaf: {maximumAllocation: vcores=2}}}}",
  );
  expect(() => sim.submit({ queue: "p.x", resources: "vcores=3" })).toThrow(/root\.p\.x allows is vcores=2/);
  expect(() => sim.submit({ queue: "p.x.y.z" })).toThrow(/only 2 deep/);
  const brief = sim.submit({ queue: "p.x.y", seconds: 1 });
  sim.submit({ queue: "root.p.a" });
  expect(() => sim.submit({ queue: "p.more" })).toThrow(/2 of the 2 queues/);
  expect(sim.queueOf("ana", [], { queue: "a" })).toBe("root.a");
  sim.advance(5);
  expect(sim.job(brief).state).toBe("succeeded");
  expect(sim.queue("root.p.a").guaranteed.memory).toBe(4096);
  expect(() => sim.applyQueues("queues: {a: {}, p: {}}")).toThrow(/root\.p\.a still has unfinished jobs/);
  sim.advance(10);
  sim.restart();
  expect(sim.paths()).toEqual(["root", "root.a", "root.p", "root.p.a"]);
  expect(sim.queue("root.p.a").guaranteed.memory).toBe(8192);
});

test("created queues get a fixed guarantee while it lasts, and an idle one gives its own up", () => {
  const sim = cluster("queues: {p: {autoCreate: {kind: fixed, expiry: none, leaf: {capacity: 50%}}}}");
  for (const [queue, seconds] of [
    ["p.a", 5],
    ["p.b", 3600],
    ["p.c", 3600],
  ])
    sim.submit({ queue, seconds });
  const guarantees = () => ["a", "b", "c"].map((name) => sim.queue(`root.p.${name}`).guaranteed.memory);
  sim.advance(3);
  expect(guarantees()).toEqual([8192, 8192, 0]);
  sim.advance(6);
  expect(guarantees()).toEqual([0, 8192, 8192]);
});

test("a created queue with an absolute capacity has it again when the nodes return after a restart", () => {
  const parent = (name) => ({
    [`root.${name}.capacity`]: "[memory=8192,vcores=4]",
    [`root.${name}.auto-create-child-queue.enabled`]: true,
    [`root.${name}.leaf-queue-template.capacity`]: "[memory=4096,vcores=2]",
  });
  const sim = cluster(capacityXml({ "root.queues": "p,q", ...parent("p"), ...parent("q") }), {
    nodes: ["memory=8Gi,vcores=4", "memory=8Gi,vcores=4"],
  });
  const ids = ["p.ana", "q.ana"].map((queue) => sim.submit({ queue }));
  sim.advance(2);
  const machines = [...sim.cluster.machines.values()];
  for (const { name } of machines) sim.cluster.agents.get(name).kill();
  sim.restart();
  sim.advance(30);
  for (const machine of machines) sim.cluster.startAgent(machine);
  sim.advance(5);
  expect(ids.map((id) => sim.job(id).queue)).toEqual(["root.p.ana", "root.q.ana"]);
  expect(sim.queue("root.q.ana")).toMatchObject({ guaranteed: { memory: 4096 }, used: { memory: 1024 } });
  expect(sim.runs.map(({ end }) => end)).toEqual([undefined, undefined]);
  expect(() => sim.submit({ queue: "ana" })).toThrow(/several queues are named ana/);
});

test("the queue file's time-out for silent nodes holds, also after a restart", () => {
  const sim = cluster("nodeLossTimeout: 10s\nqueues: {a: {}}");
  sim.restart();
  sim.advance(5);
  sim.cluster.agents.get("node-1").kill();
  sim.advance(8);
  expect(sim.nodes()[0].state).not.toBe("lost");
  sim.advance(6);
  expect(sim.nodes()[0].state).toBe("lost");
});
