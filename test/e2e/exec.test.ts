import { Readable } from "node:stream";
import { expect, test } from "vitest";
import { heddleHome, isAlive } from "../support/heddle.ts";

const UNTIL_END = 'umask 027; until [ -e "end-$HEDDLE_JOB_ID" ]; do sleep 0.05; done';

test("exec runs a command inside a task, and nothing of it outlives the task", async () => {
  const heddle = heddleHome();
  await heddle.up("-r", "memory=4Gi,vcores=4");
  const client = heddle.client();
  const id = await heddle.detach(
    "--env",
    "COLOUR=deep blue",
    "--env",
    "LINES=5",
    "--env",
    "TMUX=/far",
    "--",
    "sh",
    "-c",
    UNTIL_END,
  );

  const script = 'echo "$COLOUR $HEDDLE_JOB_ID $PWD"; cat /dev/stdin; echo complaint >/dev/stderr; exit 7';
  expect(await heddle.start(["exec", id, "--", "sh", "-c", script], { input: "typed\n" }).done).toEqual({
    code: 7,
    stdout: `deep blue ${id} ${heddle.directory}\ntyped\n`,
    stderr: "complaint\n",
  });

  const outputOf = async (command, options = {}) => {
    const pieces = [];
    const step = await client.exec(id, command, { ...options, onOutput: (bytes) => pieces.push(bytes) });
    return { ...(await step.exited), text: Buffer.concat(pieces).toString() };
  };
  expect(await outputOf(["no-such-program"])).toMatchObject({
    exitCode: 127,
    text: "heddle: cannot run no-such-program: not found in its PATH\n",
  });
  const large = "0123456789".repeat(500_000);
  expect((await outputOf(["cat"], { input: Readable.from([Buffer.from(large)]) })).text === large).toBe(true);
  const terminal = { size: { rows: 31, columns: 97 }, term: "vt220" };
  expect((await outputOf(["sh", "-c", "stty size </dev/tty; echo $TERM"], { terminal })).text).toBe(
    "31 97\r\nvt220\r\n",
  );

  const ofAnotherTerminal = ["sh", "-c", "echo $LINES $TMUX $COLOUR"];
  expect((await outputOf(ofAnotherTerminal, { terminal })).text).toBe("deep blue\r\n");
  expect((await outputOf(ofAnotherTerminal)).text).toBe("5 /far deep blue\n");

  const trapping = heddle.start(["exec", id, "--", "sh", "-c", "trap 'exit 9' TERM; echo ready; sleep 600 & wait"]);
  await expect.poll(() => trapping.stdout).toBe("ready\n");
  trapping.child.kill("SIGTERM");
  expect((await trapping.done).code).toBe(9);

  const background = Number((await outputOf(["sh", "-c", "setsid sleep 600 & echo $!"])).text);
  const open = await client.exec(id, ["sleep", "600"]);
  expect(isAlive(background)).toBe(true);
  heddle.write(`end-${id}`, "");
  expect(await client.wait(id)).toMatchObject({ state: "succeeded", exitCode: 0 });
  expect(isAlive(background)).toBe(false);
  expect(await open.exited).toEqual({ exitCode: 137, message: "the command was killed, since its task has ended" });
  await expect(client.exec(id, ["true"])).rejects.toThrow(`job ${id} is not running: it has ended (succeeded)`);

  const { entries } = await client.transport.call("GET /v1/audit", { query: {} });
  const started = entries.filter(({ action }) => action === "exec").map(({ details }) => JSON.parse(details));
  expect(started.at(-1)).toEqual({ job: id, task: 0, node: expect.any(String), program: "sh" });
});

test("exec never guesses a task, and a repeated request starts nothing", async () => {
  const heddle = heddleHome();
  await heddle.up("-r", "memory=4Gi,vcores=4");
  const client = heddle.client();
  const group = { command: ["sleep", "600"], resources: "memory=256Mi" };
  const id = await client.submit({ groups: { server: group, worker: { ...group, count: 2 } } });
  const held = await client.submit({ ...group, hold: true });
  const refused = expect(client.exec(held, ["true"])).rejects.toThrow(`job ${held} is not running yet; heddle why`);

  const identify = ["--", "sh", "-c", "echo $HEDDLE_TASK_GROUP $HEDDLE_TASK_INDEX"];
  expect(await heddle.succeed("exec", `${id}_1`, ...identify)).toBe("worker 1\n");
  expect(await heddle.succeed("exec", id, "--task", 0, "--group", "server", ...identify)).toBe("server 0\n");
  const echo = ["sh", "-c", 'echo "$HEDDLE_TASK_INDEX $*"', "sh", "--task", "0", "--help", "--", "-l"];
  for (const words of [
    [id, "--task", 1],
    ["--task", 1, id],
    ["--task", 1, "--", id],
    [id, "--task", 1, "--"],
  ]) {
    expect(await heddle.succeed("exec", ...words, ...echo)).toBe("1 --task 0 --help -- -l\n");
  }
  for (const words of [
    ["-it", id],
    [id, "-it"],
  ]) {
    expect(await heddle.run("exec", ...words, "--", "sh")).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("--pty"),
    });
  }
  await expect(client.exec(id, ["true"])).rejects.toThrow(`job ${id} runs several tasks; choose one, as with --task`);

  const { value: container } = await client.containers(id).next();
  const request = async () => {
    const params = { id, container: container.id };
    const stream = await client.transport.openStream("GET /v1/jobs/:id/containers/:container/exec", { params });
    await stream.send({ kind: "start", id: "once", command: ["true"] });
    return [await stream.receive(), await stream.receive()];
  };
  expect(await request()).toMatchObject([{ kind: "started" }, { kind: "exit", exitCode: 0 }]);
  await expect(request()).rejects.toThrow("is not started again");
  await refused;
});
