// The pages behind YARN's log links.
import { Readable } from "node:stream";
import { z } from "zod";
import type { ClusterAccess } from "../../../gateway/cluster/cluster-access.ts";
import type { LogReader } from "../../../gateway/files/container-logs.ts";
import { type Route, route } from "../../../gateway/plugins/route.ts";
import type { Principal } from "../../../model/job.ts";
import type { ContainerView } from "../../../protocol/jobs.ts";
import { agentPeer } from "../../../protocol/layout.ts";
import { escaped } from "./formats.ts";
import { findContainer, requireViewAccess } from "./lookup.ts";
import { integer, optional, textAnswer } from "./resource.ts";

export const NODE_ROOTS = ["/ws/v1/node", "/nodes/:node/ws/v1/node"];
const PAGES = ["/node/containerlogs/:container/:user", "/nodes/:node/node/containerlogs/:container/:user"];
const AGENT = { timeoutMs: 5000 };

/**
 * A container's log files. Once its node has removed them or is gone, only the cluster's copies of stdout and stderr
 * remain.
 */
export async function logFiles({ caller }: ClusterAccess, { job, id, node, end }: ContainerView) {
  const kept = Object.entries(end?.logBytes ?? {}).map(([name, size]) => ({ name, size }));
  const listing = caller.ask(agentPeer(node), "logs.list", { job, container: id }, AGENT);
  return listing.then(
    ({ files }) => (files.length > 0 ? files : kept),
    () => kept,
  );
}

async function viewable({
  cluster,
  principal,
  params,
}: {
  cluster: ClusterAccess;
  principal: Principal;
  params: { container: string };
}) {
  const { job, container } = await findContainer(cluster, params.container);
  await requireViewAccess(cluster, principal, job);
  return container;
}

/** From `start` to the file's present end, or `length` bytes. A negative start counts from the end. */
async function contentOf(
  readLog: LogReader,
  container: ContainerView,
  stream: string,
  start: number,
  length: number,
): Promise<Readable> {
  const read = (offset: number) => readLog(container, stream, offset);
  const { size } = await read(0);
  const from = start < 0 ? Math.max(0, size + start) : start;
  const end = Math.min(size, from + length);
  async function* pieces(): AsyncGenerator<Uint8Array> {
    for (let next = from; next < end; ) {
      const { bytes, offset } = await read(next);
      if (bytes.length === 0 || offset >= end) return;
      yield bytes.subarray(0, end - offset);
      next = offset + bytes.length;
    }
  }
  return Readable.from(pieces(), { objectMode: false });
}

const files = [
  ...PAGES.map((page) => `${page}/:file`),
  ...NODE_ROOTS.flatMap((base) => [
    `${base}/containerlogs/:container/:file`,
    `${base}/containers/:container/logs/:file`,
  ]),
];

export const logRoutes: Route[] = [
  ...PAGES.map((path) =>
    route({
      method: "GET",
      path,
      summary: "YARN: a page of links to a container's logs",
      access: "user",
      params: z.object({ container: z.string(), user: z.string() }),
      ...textAnswer("text/html; charset=utf-8", "The page"),
      async handle(input) {
        const { container, user } = input.params;
        const items = (await logFiles(input.cluster, await viewable(input))).map(({ name, size }) => {
          const link = ["/node/containerlogs", ...[container, user, name].map(encodeURIComponent)].join("/");
          return `<li><a href="${escaped(link)}">${escaped(name)}</a>: ${size} bytes</li>`;
        });
        return `<!doctype html><title>${escaped(container)}</title><h1>Logs of ${escaped(container)}</h1><ul>${items.join("")}</ul>`;
      },
    }),
  ),
  ...files.map((path) =>
    route({
      method: "GET",
      path,
      summary: "YARN: one of a container's logs. A negative start or size gives its end",
      access: "user",
      params: z.object({ container: z.string(), file: z.string() }),
      query: z.object({ start: optional(integer), size: optional(integer) }),
      ...textAnswer("text/plain; charset=utf-8", "The log"),
      async handle(input) {
        const { size = Infinity, start = Math.min(size, 0) } = input.query;
        return contentOf(input.readLog, await viewable(input), input.params.file, start, Math.abs(size));
      },
    }),
  ),
];
