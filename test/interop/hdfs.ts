import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { freePort } from "../../src/deploy/io/ports.ts";
import { writeProperties } from "./site.ts";

/** A real NameNode and DataNode. Returns the file system's URL. */
export async function startHdfs(site) {
  const [url, web] = [`hdfs://127.0.0.1:${await freePort(0)}`, `127.0.0.1:${await freePort(0)}`];
  writeProperties(join(site.conf, "core-site.xml"), { "fs.defaultFS": url, "hadoop.tmp.dir": site.path("hdfs") });
  writeProperties(join(site.conf, "hdfs-site.xml"), {
    "dfs.replication": 1,
    "dfs.namenode.http-address": web,
    "dfs.datanode.address": "127.0.0.1:0",
    "dfs.datanode.http.address": "127.0.0.1:0",
    "dfs.datanode.ipc.address": "127.0.0.1:0",
  });
  // The jars on Maven Central lack the daemons' web pages, and the daemons only insist on the directories.
  for (const name of ["hdfs", "datanode", "static"]) mkdirSync(site.path(`pages/webapps/${name}`), { recursive: true });
  const daemon = (name, ...words) =>
    site.java(["-Xmx256m", `org.apache.hadoop.hdfs.server.${name}`, ...words], {}, [site.path("pages")]);
  await daemon("namenode.NameNode", "-format", "-nonInteractive").succeeds();
  const daemons = [daemon("namenode.NameNode"), daemon("datanode.DataNode")];
  await expect
    .poll(() => /processReport/.test(daemons[0].stderr) || daemons.some(({ code }) => code !== undefined))
    .toBe(true);
  for (const one of daemons) expect(one.code, one.stderr).toBeUndefined();
  return url;
}
