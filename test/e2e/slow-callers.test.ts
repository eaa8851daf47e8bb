import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { connect } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { Client } from "../../src/client/client.ts";
import { uploadFile } from "../../src/client/upload.ts";
import { Connections } from "../../src/gateway/http/connections.ts";
import { heddleHome } from "../support/heddle.ts";

/** A connection that sends this much and then nothing more. */
async function stalled(port, text) {
  const socket = connect(port, "127.0.0.1");
  const caller = { socket, answer: "" };
  socket.on("data", (bytes) => (caller.answer += bytes)).on("error", () => {});
  onTestFinished(() => void socket.destroy());
  await once(socket, "connect");
  await new Promise((resolve) => socket.write(text, resolve));
  return caller;
}

const head = (line, ...headers) => [`${line} HTTP/1.1`, "host: gateway", ...headers, "", ""].join("\r\n");
const JSON_TYPE = "content-type: application/json";
const CHUNKED = "transfer-encoding: chunked";
const LARGEST = `content-length: ${8 * 2 ** 20}`;

test("slow uploads and bodies of a user and of strangers hold up nobody, not even that user", async () => {
  const heddle = heddleHome();
  const { url } = await heddle.up();
  const { port } = new URL(url);
  const administrator = heddle.client();
  const tokenOf = async (user) => (await administrator.access.createToken({ user })).token;
  const [anaToken, boToken] = [await tokenOf("ana"), await tokenOf("bo")];
  const [ana, bo] = [anaToken, boToken].map((token) => new Client({ url, token }));
  const job = await bo.submit({ master: {} });
  const asAna = `authorization: Bearer ${anaToken}`;
  const upload = head(`PUT /v1/files/${"a".repeat(64)}`, asAna, "content-type: application/octet-stream", CHUNKED);
  const beginnings = [
    [500, `${upload}1\r\nx\r\n`],
    [40, `${head("POST /v1/jobs", asAna, JSON_TYPE, LARGEST)}{`],
    [40, `${head("POST /ws/v1/cluster/apps", asAna, "content-type: application/xml", CHUNKED)}1\r\n<\r\n`],
    [40, `${head("POST /v1/session", JSON_TYPE, CHUNKED)}1\r\n{\r\n`],
    [40, `${head(`POST /v1/jobs/${job}/master/allocate`, "heddle-master-key: wrong", JSON_TYPE, LARGEST)}{`],
    [40, "GET /v1/jobs HTTP/1.1\r\nhost"],
  ];
  for (const [count, text] of beginnings) for (let made = 0; made < count; made++) await stalled(port, text);

  const retries = [];
  for (const client of [administrator, ana, bo]) {
    client.transport.onRetry = (message) => retries.push(message);
    await client.submit({ command: ["true"], hold: true, env: { LARGE: "x".repeat(700_000) } });
  }
  await (await bo.master({ job })).finish();
  const files = Array.from({ length: 40 }, (_, at) => heddle.write(`input-${at}`, randomBytes(at ? 1000 : 600_000)));
  const [blob] = await Promise.all(files.map((file) => uploadFile(ana, join(heddle.directory, file))));
  expect(retries).toEqual([]);
  expect((await fetch(`${url}/healthz`)).status).toBe(200);
  // It was stored in small pieces, since its user had many uploads open.
  const sum = await heddle.succeed(
    "run",
    "--file",
    "input-0",
    "--",
    "sh",
    "-c",
    'sha256sum "$HEDDLE_WORK_DIR/input-0"',
  );
  expect(sum).toContain(blob);

  // What has really arrived does count, against its sender alone.
  const almostWhole = head("POST /v1/jobs", asAna, JSON_TYPE, LARGEST) + " ".repeat(8 * 2 ** 20 - 1);
  const large = await Promise.all(Array.from({ length: 12 }, () => stalled(port, almostWhole)));
  await expect.poll(() => large.map(({ answer }) => answer).join()).toMatch(/429.*ana has \d+ MiB/s);
  await bo.submit({ command: ["true"], hold: true, env: { LARGE: "x".repeat(700_000) } });
  expect(retries).toEqual([]);
});

test("of too many anonymous connections the quietest is closed, and never a known user's", async () => {
  let released = 0;
  const server = createServer((request, response) => {
    if (request.url === "/known") connections.identify(request, response, () => released++);
    response.write("begun");
  });
  const connections = new Connections(server, 4);
  onTestFinished(() => void server.close());
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address();
  const known = await stalled(port, head("GET /known").repeat(2));
  await expect.poll(() => known.answer).toContain("begun");
  const strangers = [];
  for (let made = 0; made < 6; made++) strangers.push(await stalled(port, "GET /"));
  const closed = () => [known, ...strangers].map(({ socket }) => socket.destroyed);
  await expect.poll(closed).toEqual([false, true, true, false, false, false, false]);

  // The second answer still waited behind the first.
  known.socket.destroy();
  await expect.poll(() => released).toBe(2);
});
