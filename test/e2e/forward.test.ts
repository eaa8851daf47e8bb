import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { request } from "node:http";
import { createServer } from "node:net";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { WebSocket } from "ws";
import { Client } from "../../src/client/client.ts";
import { runningTask } from "../../src/client/streams/running-task.ts";
import { echoServer, exchange, portIn, startForward } from "../support/forwarding.ts";
import { heddleHome } from "../support/heddle.ts";

const WATCH = "GET /v1/jobs/:id/containers/:container/ports";

test("forward carries bytes both ways to the task's own port and no other, and ends with the task", async () => {
  const heddle = heddleHome();
  await heddle.up();
  const id = await heddle.detach("--port", "--", ...echoServer("port"));
  const port = await portIn(heddle, "port");
  await expect.poll(async () => (await heddle.client().job(id)).port).toBe(port);
  const forward = await startForward(heddle, id, "0:");
  const content = randomBytes(6_000_000);
  const [large, small] = await Promise.all([exchange(forward.port, content), exchange(forward.port, "hi ")]);
  expect([large.equals(Buffer.concat([content, Buffer.from("bye")])), String(small)]).toEqual([true, "hi bye"]);

  let visits = 0;
  const stranger = createServer((socket) => socket.end(String(++visits))).listen(0, "127.0.0.1");
  onTestFinished(() => stranger.close());
  await once(stranger, "listening");
  const otherPort = stranger.address().port;
  const astray = await startForward(heddle, id, `0:${otherPort}`);
  await expect(exchange(astray.port, "hi")).rejects.toThrow("ECONNRESET");
  await expect
    .poll(() => astray.stderr)
    .toContain(`the task does not listen on port ${otherPort}; it listens on ${port}`);
  expect(visits).toBe(0);
  expect(await heddle.run("forward", id, `${otherPort}:`)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("in use"),
  });

  await heddle.client().cancel(id);
  expect(await forward.done).toMatchObject({ code: 0, stderr: `heddle: task 0 of job ${id} has ended\n` });
  expect(await heddle.run("forward", id, port)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("has ended"),
  });
  expect((await heddle.run("forward", id, "80:70000")).code).toBe(2);
  expect((await heddle.run("run", "--port", "8888", "--", "true")).stderr).toContain("--port takes no number");
});

test("only a job's own user or an administrator reaches its ports, and each attempt is audited", async () => {
  const heddle = heddleHome();
  const queues = "queues: { default: { capacity: 100%, administerAcl: cy } }";
  const { url } = await heddle.up("--queues", heddle.write("queues.yaml", queues));
  const administrator = heddle.client();
  const tokens = {};
  for (const user of ["ana", "bo", "cy"]) tokens[user] = await administrator.access.createToken({ user, role: "user" });
  const as = (user) => new Client({ url, token: tokens[user].token });
  const id = await as("ana").submit({ command: ["sleep", "600"], acls: { modify: { users: ["bo"] } } });
  const params = { id, container: (await runningTask(administrator, id)).id };

  // Both of these may change the job.
  for (const user of ["bo", "cy"]) {
    await as(user).change(id, { priority: 0 });
    await expect(as(user).transport.openStream(WATCH, { params })).rejects.toMatchObject({ code: "forbidden" });
  }
  const watches = [];
  for (const client of [administrator, as("ana")]) {
    watches.push(await client.transport.openStream(WATCH, { params }));
    expect(await watches.at(-1).receive()).toEqual({ kind: "listening", ports: [] });
  }
  const { entries } = await heddle.json("audit");
  const attempts = entries
    .filter(({ action }) => action.endsWith("/ports"))
    .map(({ user, outcome }) => [user, outcome]);
  expect(attempts).toHaveLength(4);
  expect(Object.fromEntries(attempts)).toMatchObject({ ana: "done", bo: "forbidden", cy: "forbidden" });

  const path = `/v1/jobs/${id}/containers/${params.container}/ports`;
  const fromPage = (origin) =>
    new WebSocket(url + path, { origin, headers: { cookie: `heddle_token=${tokens.ana.token}` } });
  for (const origin of ["http://127.0.0.1:1", undefined]) {
    await expect(once(fromPage(origin), "open")).rejects.toThrow("401");
  }
  const page = fromPage(url);
  await once(page, "message");
  page.send("not a packet");
  expect(JSON.parse((await once(page, "message"))[0])).toMatchObject({ type: "close", error: { code: "invalid" } });

  // Java and curl offer HTTP/2 in this way.
  const headers = { connection: "upgrade", upgrade: "h2c" };
  const [answer] = await once(request(`${url}/healthz`, { headers }).end(), "response");
  expect([answer.statusCode, await text(answer)]).toEqual([200, '{"ok":true}']);
  for (const watch of watches) watch.close();
});
