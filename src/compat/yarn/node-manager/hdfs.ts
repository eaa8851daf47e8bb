// Fetches `hdfs:` resources as the application's user: through WebHDFS, or else with the node's `hadoop` command.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import type { UrlContext } from "../../../agent/host/url-scheme.ts";
import { codeOf } from "../../../model/errors.ts";
import { readPropertyValues } from "../config/properties.ts";

const WEB_PORT = "9870";
const DEEPEST_DIRECTORY = 32;

interface FileStatus {
  type: string;
  modificationTime: number;
  pathSuffix: string;
}

/** The NameNode cannot be reached, or is on standby. */
class NoAnswer extends Error {}

/** Runs in a task's fetcher process. The context's version is the modification time that the application saw. */
export async function fetchUrl(url: URL, target: string, context: UrlContext): Promise<void> {
  const addresses = webAddresses(url, await readSite(context.env.HADOOP_CONF_DIR));
  for (const address of addresses) {
    try {
      const web = new WebHdfs(address, context);
      const { FileStatus: status } = await web.json<{ FileStatus: FileStatus }>(url.pathname, "GETFILESTATUS");
      if (context.version && String(status.modificationTime) !== context.version) {
        throw new Error(
          `it has changed since the job was submitted (modified at ${status.modificationTime}, not ${context.version})`,
        );
      }
      return await web.copy(url.pathname, status, target, 0);
    } catch (error) {
      if (!(error instanceof NoAnswer)) throw error;
    }
  }
  await fetchWithCommand(url, target, context).catch((error) => {
    if (codeOf(error) !== "ENOENT") throw error;
    const fix = "set dfs.namenode.http-address in the agent's HADOOP_CONF_DIR, or put hadoop on its PATH";
    throw new Error(`WebHDFS does not answer at ${addresses.join(" or ") || url.href}; ${fix}`);
  });
}

async function readSite(directory: string | undefined): Promise<Map<string, string>> {
  const site = new Map<string, string>();
  for (const name of directory ? ["core-site.xml", "hdfs-site.xml"].map((file) => join(directory, file)) : []) {
    const text = await readFile(name, "utf8").catch(() => undefined);
    for (const [key, value] of text ? readPropertyValues({ name, text }, process.env) : []) site.set(key, value);
  }
  return site;
}

function webAddresses(url: URL, site: Map<string, string>): string[] {
  const usual = /^hdfs:\/\/([^/:]+)/.exec(site.get("fs.defaultFS") ?? "")?.[1];
  const host = url.hostname || usual;
  if (!host) return [];
  const key = "dfs.namenode.http-address";
  const ofService = [...site]
    .filter(([name]) => `${name}.`.startsWith(`${key}.${host}.`))
    .map(([, address]) => address);
  if (ofService.length > 0) return ofService;
  return [`${host}:${/:(\d+)$/.exec(site.get(key) ?? "")?.[1] ?? WEB_PORT}`];
}

class WebHdfs {
  private readonly address: string;
  private readonly context: UrlContext;

  constructor(address: string, context: UrlContext) {
    this.address = address;
    this.context = context;
  }

  async json<T>(path: string, operation: string): Promise<T> {
    return (await (await this.get(path, operation)).json()) as T;
  }

  async copy(path: string, { type }: FileStatus, target: string, depth: number): Promise<void> {
    if (type !== "DIRECTORY") return this.context.save((await this.get(path, "OPEN")).body ?? [], target);
    if (depth > DEEPEST_DIRECTORY) throw new Error("its directories are nested too deeply");
    await mkdir(target, { recursive: true });
    const listing = await this.json<{ FileStatuses: { FileStatus: FileStatus[] } }>(path, "LISTSTATUS");
    for (const child of listing.FileStatuses.FileStatus) {
      const name = child.pathSuffix;
      if (/^\.{0,2}$|\//.test(name)) throw new Error(`${JSON.stringify(name)} is not a file's name`);
      await this.copy(`${path}/${encodeURIComponent(name)}`, child, join(target, name), depth + 1);
    }
  }

  private async get(path: string, op: string): Promise<Response> {
    const { user } = this.context;
    const query = new URLSearchParams({ op, "user.name": user });
    const response = await fetch(`http://${this.address}/webhdfs/v1${path}?${query}`).catch(() => {
      throw new NoAnswer();
    });
    if (response.ok) return response;
    const body = (await response.json().catch(() => ({}))) as {
      RemoteException?: { exception: string; message: string };
    };
    if (!body.RemoteException || body.RemoteException.exception === "StandbyException") throw new NoAnswer();
    throw new Error(body.RemoteException.message.split("\n")[0]);
  }
}

async function fetchWithCommand(url: URL, target: string, { user, env, save }: UrlContext): Promise<void> {
  // `hadoop fs` would read these characters as a glob.
  const path = decodeURIComponent(url.pathname).replace(/[\\*?[\]{}]/g, "\\$&");
  const child = spawn("hadoop", ["fs", "-cat", `hdfs://${url.host}${path}`], {
    env: { ...env, HADOOP_USER_NAME: user, PATH: env.HADOOP_HOME ? `${env.PATH}:${env.HADOOP_HOME}/bin` : env.PATH },
    stdio: ["ignore", "pipe", "pipe"],
  });
  const [[code], complaint] = await Promise.all([once(child, "close"), text(child.stderr), save(child.stdout, target)]);
  if (code !== 0) throw new Error(complaint.trim().split("\n").at(-1) || "hadoop fs -cat failed");
}
