import { once } from "node:events";
import { connect } from "node:net";
import { expect, onTestFinished, test } from "vitest";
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
