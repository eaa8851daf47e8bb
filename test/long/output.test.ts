import { spawn } from "node:child_process";
import { once } from "node:events";
import { expect, onTestFinished, test } from "vitest";
import { forwardInput } from "../../src/client/input.ts";
import { heddleHome, MAIN } from "../support/heddle.ts";

const numbers = (from, count) => Array.from({ length: count }, (_, at) => `${from + at}\n`).join("");

test("input and output go on, with no byte lost or repeated, after a gateway, an agent and a manager are killed", async () => {
  const heddle = heddleHome();
  await heddle.up("--cluster");
  const env = { ...process.env, HEDDLE_HOME: heddle.home, HEDDLE_URL: "", HEDDLE_TOKEN: "" };
  const run = spawn(process.execPath, [MAIN, "run", "--", "cat"], { cwd: heddle.directory, env });
  onTestFinished(() => void run.kill("SIGKILL"));
  let [sent, echoed] = ["", ""];
  run.stdout.on("data", (bytes) => (echoed += bytes));
  const write = () => {
    const more = numbers(sent.length, 200_000);
    sent += more;
    run.stdin.write(more);
  };
  const untilEchoed = () => expect.poll(() => echoed.length, { timeout: 60_000 }).toBeGreaterThanOrEqual(sent.length);
  write();
  await untilEchoed();

  for (const role of ["gateway", "agent", "manager"]) {
    // An agent that dies between a write to the pipe and its report of it makes that write twice.
    if (role !== "agent") write();
    process.kill(heddle.processes().find((one) => one.role === role).pid, "SIGKILL");
    write();
    await untilEchoed();
  }
  run.stdin.end();
  expect(await once(run, "close")).toEqual([0, null]);
  expect(echoed === sent).toBe(true);
});

test("a task that runs again gets its whole input again, also if it left most of it unread", async () => {
  const heddle = heddleHome();
  await heddle.up();
  const input = numbers(0, 500_000);
  const script = "if mkdir tried 2>/dev/null; then head -c 4; exit 1; fi; wc -c";
  const { code, stdout } = await heddle.start(["run", "--retries", 1, "--", "sh", "-c", script], { input }).done;
  expect({ code, stdout }).toEqual({ code: 0, stdout: `0\n1\n${input.length}\n` });
});

test("in a job of several tasks the input goes to each run of the first task, and to no other", async () => {
  const heddle = heddleHome();
  await heddle.up("-r", "memory=4Gi,vcores=4");
  const client = heddle.client();
  const waits = "touch $HEDDLE_TASK_GROUP$HEDDLE_TASK_INDEX; until [ -e got ]; do sleep 0.05; done";
  const readsOnItsSecondRun = `
    if mkdir tried; then until [ -e a1 ] && [ -e b0 ]; do sleep 0.05; done; exit 1; fi
    cat >part; mv part got`;
  const first = `if [ $HEDDLE_TASK_INDEX = 0 ]; then ${readsOnItsSecondRun}; else ${waits}; fi`;
  const groups = { a: { count: 2, retries: 1, command: ["sh", "-c", first] }, b: { command: ["sh", "-c", waits] } };
  const id = await client.submit({ groups, directory: heddle.directory, pipeStdin: true });
  const pieces = [Buffer.from("typed\n")];
  await forwardInput(client, id, async () => pieces.shift(), AbortSignal.timeout(20_000));
  expect(heddle.lines("got")).toEqual(["typed"]);
});
