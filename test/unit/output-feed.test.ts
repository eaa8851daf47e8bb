// The client's reader and the gateway's feed, joined in memory, over logs and jobs that the test makes up.
import { expect, onTestFinished, test, vi } from "vitest";
import { readOutput } from "../../src/client/output.ts";
import { OutputFeed } from "../../src/gateway/output/output-feed.ts";
import { wholeJob } from "../../src/gateway/output/subjects.ts";
import { HeddleError } from "../../src/model/errors.ts";
import { Stream, serveStream } from "../../src/runtime/streams/stream.ts";

const ended = (task, bytes = 1) => ({
  id: task + 1,
  job: 1,
  task,
  node: "n",
  startedAt: 0,
  end: { reason: "exited", logBytes: { stdout: bytes, stderr: 0 } },
});

/** A client whose streams reach a feed. Each look finds the next of `states`, and `cut` breaks the present stream. */
function clientOf(containers, read, states = ["succeeded"], more = {}) {
  const subject = async () => {
    const state = states.length > 1 ? states.shift() : states[0];
    return { job: { state, ...more }, isOver: state !== "running", containers };
  };
  const parts = { job: 1, subject, follow: true, pieces: { read, startRound() {} }, present: async (job) => job };
  const changes = { after: async () => 1 };
  const client = { transport: { openStream } };
  async function openStream() {
    const wire = (peer) => ({ send: (packet) => peer().deliver(packet), release() {} });
    const [near, far] = [new Stream(wire(() => far)), new Stream(wire(() => near))];
    client.cut = () => [near, far].map((end) => end.broken("it was cut"));
    void serveStream(far, async () => {
      const resumed = new Map();
      for await (const { kind, container, from, ...offsets } of far) {
        if (kind === "start") return new OutputFeed({ ...parts, changes, client: far }, resumed, from).run();
        resumed.set(container, offsets);
      }
    });
    return near;
  }
  return client;
}

async function eventsOf(client) {
  const events = [];
  for await (const event of readOutput(client, 1, true)) if (event.kind !== "job") events.push(event);
  return events;
}

test("the logs of ended tasks are fetched side by side, and come in order, also after a failed fetch", async () => {
  const tasks = Array.from({ length: 100 }, (_, task) => task);
  const reads = { open: 0, mostOpen: 0, made: 0 };
  const read = async ({ task }, _, offset) => {
    const isFailing = ++reads.made === 50;
    reads.mostOpen = Math.max(reads.mostOpen, ++reads.open);
    await new Promise(setImmediate);
    reads.open--;
    if (isFailing) throw new Error("lost");
    return { bytes: Buffer.from([task]), offset, size: 1 };
  };
  const containers = tasks.map((task) => ended(task));
  const events = await eventsOf(clientOf(containers, read));
  expect(events.flatMap(({ bytes = [] }) => [...bytes])).toEqual(tasks);
  expect(reads).toMatchObject({ made: 101, mostOpen: 65 });
});

test("output that cannot be had is told as delayed once, and in the end as missing with its cause", async () => {
  const causes = [
    new Error("the store is broken"),
    new HeddleError("unavailable", "the store is away"),
    new HeddleError("not-found", "its copy has expired"),
  ];
  // Each failure seems to take long, so the last round is not patient.
  let now = 0;
  const clock = vi.spyOn(performance, "now").mockImplementation(() => now);
  onTestFinished(() => clock.mockRestore());
  const read = async ({ task }) => {
    now += 10_000;
    throw causes[task];
  };
  const events = await eventsOf(clientOf([ended(0), ended(1), ended(2)], read, ["running", "succeeded"]));
  expect(events.map(({ kind, message }) => [kind, message])).toEqual([
    ["delayed", "cannot get the output of task 0: the store is broken; still trying"],
    ["missing", "cannot get the output of task 0: the store is broken"],
    ["ended", undefined],
    ["missing", "cannot get the output of task 1: the store is away"],
    ["ended", undefined],
    ["missing", "its copy has expired"],
    ["ended", undefined],
  ]);
});

test("a reader that stalls holds up the reads, and after a break gets each byte once", async () => {
  const [pieceBytes, size] = [2 ** 19, 2 ** 22];
  let readBytes = 0;
  const read = async ({ task }, _, offset) => {
    const bytes = Buffer.alloc(Math.min(pieceBytes, size - offset), task);
    readBytes += bytes.length;
    return { bytes, offset, size };
  };
  const containers = [0, 1, 2].map((task) => ended(task, size));
  const client = clientOf(containers, read);
  const got = [0, 0, 0];
  let total = 0;
  for await (const { kind, container, bytes } of readOutput(client, 1, true)) {
    if (kind !== "output") continue;
    got[container.task] += bytes.length;
    total += bytes.length;
    await new Promise(setImmediate);
    if (total < size) expect(readBytes - total).toBeLessThanOrEqual(2 ** 21);
    if (total === 1.25 * size) client.cut();
  }
  expect(got).toEqual([size, size, size]);
});

test("a job whose view is larger than a message still has its output and its end told", async () => {
  const read = async () => ({ bytes: Buffer.from("x"), offset: 0, size: 1 });
  const lastEventWith = async (groups) => {
    const events = [];
    for await (const event of readOutput(clientOf([ended(0)], read, ["failed"], { groups }), 1, true))
      events.push(event);
    expect(events.map(({ kind }) => kind)).toEqual(["output", "ended", "job"]);
    return events.at(-1);
  };
  const failed = Array.from({ length: 200_000 }, (_, task) => 2 * task).join(",");
  const [group] = (await lastEventWith([{ name: "main", failed }])).job.groups;
  expect(group.failedIsPartial).toBe(true);
  expect(failed.startsWith(`${group.failed},`)).toBe(true);
  const manyGroups = Array.from({ length: 20_000 }, (_, number) => ({ name: `group-${number}` }));
  expect((await lastEventWith(manyGroups)).job).toEqual({ state: "failed" });
});

test("a container is not passed over when a later one reaches the history between two reads", async () => {
  const shardAnswers = [[{ id: 1 }], [{ id: 1 }, { id: 2 }]];
  const cluster = {
    job: async () => ({ id: 1, state: "running" }),
    layout: { jobShard: () => "jobs-0" },
    caller: { ask: async (_, __, { from }) => ({ containers: shardAnswers.shift().filter(({ id }) => id >= from) }) },
    history: { catchUp: async () => {}, containersOf: () => [{ id: 3 }] },
  };
  const ids = [];
  for await (const { id } of (await wholeJob(cluster, 1)([], 0)).containers) ids.push(id);
  expect(ids).toEqual([1, 2, 3]);
});

test("a gateway that has no stream of output is said to be too old", async () => {
  const openStream = () => Promise.reject(new HeddleError("not-found", "there is no GET /v1/jobs/1/output"));
  await expect(eventsOf({ transport: { url: "http://old", openStream } })).rejects.toThrow(
    "the gateway at http://old is older than this client and cannot stream output; upgrade the gateway",
  );
});
