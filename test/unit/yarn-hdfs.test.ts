import { once } from "node:events";
import { createWriteStream, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { expect, onTestFinished, test } from "vitest";
import { fetchUrl } from "../../src/compat/yarn/node-manager/hdfs.ts";
import { scratch } from "../support/scratch.ts";

const STANDBY = () => [403, { RemoteException: { exception: "StandbyException", message: "standby" } }];

function active({ pathname, searchParams }) {
  const isDirectory = !pathname.endsWith(".jar");
  const children = [{ pathSuffix: pathname.endsWith("/bad") ? "../a.jar" : "a.jar", type: "FILE" }];
  const answers = {
    GETFILESTATUS: { FileStatus: { type: isDirectory ? "DIRECTORY" : "FILE", modificationTime: 5 } },
    LISTSTATUS: { FileStatuses: { FileStatus: children } },
    OPEN: `${pathname} for ${searchParams.get("user.name")}`,
  };
  return [200, answers[searchParams.get("op")]];
}

/** A name service whose name nodes answer in these ways. */
async function nameService(...nameNodes) {
  const directory = scratch();
  const properties = [];
  for (const [at, answer] of nameNodes.entries()) {
    const server = createServer((request, response) => {
      const [status, body] = answer(new URL(request.url, "http://any"));
      response.writeHead(status).end(JSON.stringify(body));
    }).listen(0, "127.0.0.1");
    onTestFinished(() => server.close().closeAllConnections());
    await once(server, "listening");
    properties.push(
      `<property><name>dfs.namenode.http-address.store.nn${at}</name><value>127.0.0.1:${server.address().port}</value></property>`,
    );
  }
  writeFileSync(join(directory, "hdfs-site.xml"), `<configuration>${properties.join("")}</configuration>`);
  const target = join(directory, "target");
  const env = { HADOOP_CONF_DIR: directory, PATH: directory };
  // It reads at once, as the agent's does: Node drops the output of a child that exits while nobody reads it.
  const save = (content, path) => pipeline(content, createWriteStream(path));
  const get = (path, version) => fetchUrl(new URL(`hdfs://store${path}`), target, { user: "ana", version, env, save });
  return { directory, target, get };
}

test("a directory is read from the active name node, as the application's user", async () => {
  const { get, target } = await nameService(STANDBY, active);
  await get("/lib", "5");
  expect(readFileSync(join(target, "a.jar"), "utf8")).toBe('"/webhdfs/v1/lib/a.jar for ana"');
  await expect(get("/lib", "4")).rejects.toThrow(/has changed since the job was submitted/);
  await expect(get("/bad", "5")).rejects.toThrow(/is not a file's name/);
});

test("without WebHDFS the hadoop command is used, and without that the error says what to set", async () => {
  const { get, target, directory } = await nameService(STANDBY);
  await expect(get("/a.jar", "5")).rejects.toThrow(/dfs.namenode.http-address/);
  writeFileSync(join(directory, "hadoop"), '#!/bin/sh\nprintf "%s " $HADOOP_USER_NAME "$@"', { mode: 0o755 });
  await get("/a%20*.jar", "5");
  expect(readFileSync(target, "utf8")).toBe(String.raw`ana fs -cat hdfs://store/a \*.jar `);
});
