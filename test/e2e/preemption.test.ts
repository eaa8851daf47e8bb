import { expect, test } from "vitest";
import { heddleHome } from "../support/heddle.ts";

const QUEUES = "preemption: {grace: 1s}\nqueues: {a: {capacity: 50%, reservable: true}, b: {capacity: 50%}}";

test("12: real processes are taken from one node alone; a reservation takes its capacity on time and gives it back", async () => {
  const heddle = heddleHome();
  const up = await heddle.up(
    "--agents",
    4,
    "--resources",
    "memory=8Gi,vcores=8",
    "--queues",
    heddle.write("queues.yaml", QUEUES),
  );
  const client = heddle.client();
  const running = async (id) => (await client.job(id)).tasks.running;
  const task = 'trap "echo $HEDDLE_NODE >> warned; exit" TERM; echo up >> started; sleep 600 & wait';
  const starts = () => heddle.lines("started").length;
  const borrower = await heddle.detach("--queue", "b", "--count", 32, "--", "sh", "-c", task);
  await expect.poll(starts).toBe(32);

  const node = await heddle.succeed(
    "run",
    "--queue",
    "a",
    "--resources",
    "memory=8Gi",
    "--",
    "sh",
    "-c",
    "echo $HEDDLE_NODE",
  );
  expect(heddle.lines("warned")).toEqual(Array(8).fill(node.trim()));
  expect(await heddle.succeed("status", borrower)).toMatch(
    /its resources went to job \d+ of \S+, as root\.a was below its guarantee/,
  );
  await expect.poll(starts).toBe(40);
  expect(await heddle.json("preemption", "plan")).toMatchObject({ policy: "targeted", victims: [], warned: [] });

  // Now the reservable queue's own work fills its half, so that only the reservation gives a right to capacity.
  const ordinary = await heddle.detach("--queue", "a", "--count", 16, "--", "sleep", 600);
  await expect.poll(() => running(ordinary)).toBe(16);
  const flags = ["--resources", "memory=1Gi,vcores=1", "--count", 4, "--duration", "1h", "--name", "soon"];
  await heddle.succeed("reservations", "create", ...flags, "--start", "1h");
  const reserved = await heddle.detach(
    "--reservation",
    "soon",
    "--count",
    4,
    "--",
    "sh",
    "-c",
    "date +%s%3N >> began; exec sleep 600",
  );
  expect((await heddle.json("why", reserved)).reasons[0].message).toMatch(/waits for reservation 1/);
  const { startAt } = await heddle.json("reservations", "update", "soon", "--start", "2s");
  await expect.poll(() => heddle.lines("began").length).toBe(4);
  expect(Math.min(...heddle.lines("began").map(Number))).toBeGreaterThanOrEqual(startAt);
  expect(await Promise.all([ordinary, borrower].map(running))).toEqual([12, 16]);
  expect(await heddle.succeed("reservations")).toMatch(/^1 +soon .* root\.a +active /m);
  expect((await heddle.json("reservations", "plan", "a")).steps[0].booked).toEqual({ memory: 4096, vcores: 4 });
  const refused = await heddle.run("reservations", "create", "--resources", "vcores=13", "--duration", "1m");
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringMatching(/the earliest window that fits is/) });
  await heddle.succeed("reservations", "delete", "soon");
  await client.cancel(reserved);
  await expect.poll(() => running(ordinary)).toBe(16);

  await checkYarnCalls(up.url, JSON.parse(heddle.lines("home/client.json").join("")).token);
});

async function checkYarnCalls(url, token) {
  const call = async (path, body) => {
    const headers = { authorization: `Bearer ${token}`, ...(body && { "content-type": "application/json" }) };
    const method = path.startsWith("list") ? "GET" : "POST";
    const response = await fetch(`${url}/ws/v1/cluster/reservation/${path}`, {
      method,
      headers,
      body: JSON.stringify(body),
    });
    return { status: response.status, ...JSON.parse((await response.text()) || "{}") };
  };
  const { "reservation-id": id } = await call("new-reservation");
  const arrival = Date.now() + 3_600_000;
  const bodyOf = (count) => ({
    ...{ queue: "a", "reservation-id": id },
    "reservation-definition": {
      ...{ arrival, deadline: arrival + 120_000, "reservation-name": "a name" },
      "reservation-requests": {
        "reservation-request-interpreter": 1,
        "reservation-request": [
          { duration: 60_000, "num-containers": count, "min-concurrency": 1, capability: { memory: 1024, vCores: 1 } },
        ],
      },
    },
  });
  for (const [count, status] of [
    [2, 202],
    [2, 202],
    [3, 409],
  ])
    expect((await call("submit", bodyOf(count))).status).toBe(status);
  expect((await call("update", bodyOf(20))).status).toBe(200);
  const { reservations } = await call("list?queue=a&include-resource-allocations=true");
  expect(reservations).toMatchObject([
    { "reservation-id": id, "reservation-definition": bodyOf(20)["reservation-definition"] },
  ]);
  expect(reservations[0]["resource-allocations"].map(({ resource }) => resource.vCores)).toEqual([16, 4]);
  expect((await call("delete", { "reservation-id": id })).status).toBe(200);
  expect(await call("list?queue=a")).toEqual({ status: 200 });
}
