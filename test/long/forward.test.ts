import { once } from "node:events";
import { connect } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { runningTask } from "../../src/client/streams/running-task.ts";
import { echoServer, exchange, portIn, startForward } from "../support/forwarding.ts";
import { heddleHome } from "../support/heddle.ts";

test("on NATS, forward outlives a gateway and an agent, holds little for a slow reader, and ends with its token", async () => {
  const heddle = heddleHome();
  await heddle.up("--cluster", "--agents", "1");
  const { id: tokenId, token } = await heddle.client().access.createToken({ user: "ana", role: "administrator" });
  const id = await heddle.detach(
    "--port",
    "--count",
    "2",
    "--",
    "sh",
    "-c",
    'test $HEDDLE_TASK_INDEX = 0 || exec "$@"',
    "-",
    ...echoServer("port", "::"),
  );
  const forward = await startForward(heddle, `${id}_1`, `0:${await portIn(heddle, "port")}`, "--token", token);
  const answer = () => exchange(forward.port, "hi ").then(String, String);
  expect(await answer()).toBe("hi bye");

  for (const role of ["gateway", "agent"]) {
    process.kill(heddle.processes().find((one) => one.role === role).pid, "SIGKILL");
    await expect.poll(answer).toBe("hi bye");
  }

  // It never reads the echo, so what it can write is what all the hops and their sockets hold, there and back.
  const stalled = connect(forward.port, "127.0.0.1").on("error", () => {});
  onTestFinished(() => stalled.destroy());
  await once(stalled, "connect");
  const piece = Buffer.alloc(2 ** 20);
  let writtenMiB = 0;
  const write = () => stalled.write(piece, (error) => error || ++writtenMiB === 500 || write());
  write();
  for (let before = -1; before < writtenMiB; ) {
    before = writtenMiB;
    for (let round = 0; round < 10; round++) expect(await answer()).toBe("hi bye");
  }
  expect(writtenMiB).toBeLessThan(150);

  await heddle.succeed("token", "revoke", tokenId);
  expect(await forward.done).toMatchObject({ code: 1, stderr: expect.stringContaining("it may have been revoked") });
});

test("forward leaves its port to a task on the same machine, and reads the ports as ssh and kubectl write them", async () => {
  const heddle = heddleHome();
  await heddle.up();
  const late = ["sh", "-c", 'until [ -e go ]; do sleep 0.05; done; exec "$@"', "sh", ...echoServer("port")];
  const id = await heddle.detach("--port", "--", ...late);
  const { port } = await runningTask(heddle.client(), id);
  const spellings = [[], [port], [0], [`:${port}`], [`0:localhost:${port}`]];
  const forwards = await Promise.all(spellings.map((ports) => startForward(heddle, id, ...ports)));
  expect(await heddle.run("forward", id, `${port}:localhost:${port}`)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("the task runs on this machine, and will need it"),
  });
  heddle.write("go", "");
  expect(await portIn(heddle, "port")).toBe(port);
  for (const forward of forwards) expect(String(await exchange(forward.port, "hi "))).toBe("hi bye");
  expect(forwards[0].stderr).toContain(`needs port ${port} itself`);
  expect((await heddle.run("forward", id, `0:elsewhere:${port}`)).code).toBe(2);
});

test("forward takes the same port number for a task on another machine", async () => {
  const heddle = heddleHome();
  await heddle.up("--hostname", "elsewhere.test");
  const id = await heddle.detach("--port", "--", "sleep", "600");
  expect((await startForward(heddle, id)).port).toBe((await runningTask(heddle.client(), id)).port);
});
