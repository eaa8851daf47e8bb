import { expect, test } from "vitest";
import { heddleHome } from "../support/heddle.ts";

const queuesWith = (submitters) => `
queues:
  plan:
    reservable:
      submitAcl: { ${submitters} }
      listAcl: { users: [lou] }
      administerAcl: { users: [ada] }
`;

test("a plan's ACLs say who books, who sees and who changes reservations", async () => {
  const heddle = heddleHome();
  await heddle.up("--queues", heddle.write("queues.yaml", queuesWith("groups: [ml]")));
  const as = async (user, groups = []) => {
    const { token } = await heddle.client().access.createToken({ user, groups });
    return (...args) => heddle.start(["reservations", ...args], { env: { HEDDLE_TOKEN: token } }).done;
  };
  const [ana, bo, lou, ada] = await Promise.all([as("ana", ["ml"]), as("bo"), as("lou"), as("ada")]);
  const booking = ["create", "--resources", "memory=64Mi", "--start", "1h", "--duration", "1h"];
  const refused = (pattern) => ({ code: expect.toSatisfy((code) => code > 0), stderr: expect.stringMatching(pattern) });
  const read = async (asked) => JSON.parse((await asked).stdout);

  expect(await bo(...booking)).toMatchObject(refused(/bo may not make reservations in root.plan/));
  expect(await ana(...booking)).toMatchObject({ code: 0, stdout: "1\n" });

  const lists = await Promise.all([ana, bo, lou, ada].map((user) => read(user("list", "--json"))));
  expect(lists.map(({ reservations }) => reservations.length)).toEqual([1, 0, 1, 1]);
  const { steps } = await read(bo("plan", "plan", "--json"));
  expect(steps.map(({ booked }) => booked.memory)).toEqual([0, 64, 0]);

  expect(await bo("update", 1, "--duration", "2h")).toMatchObject(refused(/may not list/));
  expect(await lou("delete", 1)).toMatchObject(refused(/belongs to ana/));
  expect(await read(ada("update", 1, "--duration", "2h", "--json"))).toMatchObject({ user: "ana", state: "scheduled" });

  await heddle.succeed("queues", "apply", heddle.write("queues.yaml", queuesWith("users: [bo]")));
  expect(await ana("update", 1, "--duration", "9h")).toMatchObject(refused(/may no longer make reservations/));
  expect(await ada("delete", 1)).toMatchObject({ code: 0 });
});

test("with moveOnExpiry: false a job ends with its reservation, and otherwise it goes on", async () => {
  const heddle = heddleHome();
  const queues = "queues: { strict: { reservable: { moveOnExpiry: false } }, lenient: { reservable: true } }";
  await heddle.up("--queues", heddle.write("queues.yaml", queues));
  const client = heddle.client();
  const resources = { memory: 64 };
  const runIn = async (queue) => {
    const reservation = await client.reservations.create({ queue, stages: [{ resources, durationMs: 4000 }] });
    const job = await client.submit({ reservation: String(reservation.id), resources, command: ["sleep", "600"] });
    return { job, endAt: reservation.endAt };
  };
  const lenient = await runIn("lenient");
  const strict = await runIn("strict");
  const ended = await client.wait(strict.job);
  expect(ended).toMatchObject({
    state: "failed",
    exitCode: 124,
    message: expect.stringMatching(/lifetime .* ran out/),
  });
  expect(ended.endedAt).toBeGreaterThanOrEqual(strict.endAt);
  await expect.poll(async () => (await client.job(lenient.job)).state).toBe("running");
});
