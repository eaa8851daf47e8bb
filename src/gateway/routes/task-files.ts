import { Readable } from "node:stream";
import { z } from "zod";
import { jobParams, whole } from "../../api/fields.ts";
import { digestSchema } from "../../formats/job-file/input-file-schema.ts";
import { HeddleError } from "../../model/errors.ts";
import type { ContainerId, JobId } from "../../model/ids.ts";
import type { ContainerView } from "../../protocol/jobs.ts";
import { agentPeer } from "../../protocol/layout.ts";
import type { ClusterAccess } from "../cluster/cluster-access.ts";
import { readLog } from "../files/container-logs.ts";
import { Uploads } from "../files/uploads.ts";
import { type Route, route } from "../http/route.ts";

const containerParams = jobParams.extend({ container: whole(1) });
const fileParams = z.object({ digest: digestSchema });

async function containerOf(
  cluster: ClusterAccess,
  params: { id: JobId; container: ContainerId },
): Promise<ContainerView> {
  const [found] = await cluster.containers(params.id, params.container, 1);
  if (found?.id === params.container) return found;
  throw new HeddleError("not-found", `job ${params.id} has no container ${params.container}`);
}

/** What goes into tasks and comes out of them. */
export const taskFileRoutes: Route[] = [
  route({
    method: "GET",
    path: "/v1/jobs/:id/containers/:container/logs",
    summary: "The log files that a container has on its node",
    access: "owner",
    params: containerParams,
    response: z.object({ files: z.array(z.object({ name: z.string(), size: z.int() })) }),
    async handle({ cluster, params }) {
      const { job, id, node } = await containerOf(cluster, params);
      return cluster.caller.ask(agentPeer(node), "logs.list", { job, container: id }, { timeoutMs: 3000 });
    },
  }),
  route({
    method: "GET",
    path: "/v1/jobs/:id/containers/:container/logs/:stream",
    summary:
      "A piece of stdout, stderr or another log file. Heddle-Log-Size gives the length so far, and Heddle-Log-Offset " +
      "where the piece begins, which is later than asked if older output was dropped",
    access: "owner",
    params: containerParams.extend({ stream: z.string().regex(/^[^/\0]{1,255}$/) }),
    query: z.object({ offset: whole(0).default(0) }),
    response: "application/octet-stream",
    async handle({ cluster, params, query, reply }) {
      const { bytes, offset, size } = await readLog(
        cluster,
        await containerOf(cluster, params),
        params.stream,
        query.offset,
      );
      reply.header("heddle-log-size", size).header("heddle-log-offset", offset);
      return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
    },
  }),
  route({
    method: "POST",
    path: "/v1/jobs/:id/containers/:container/stdin",
    summary: "Feed a task whose job has pipeStdin. Send again from `taken` until all is taken, or it is closed",
    access: "owner",
    params: containerParams,
    body: z.strictObject({ offset: z.int().min(0), content: z.base64(), end: z.boolean().default(false) }),
    response: z.object({ taken: z.int(), closed: z.boolean() }),
    async handle({ cluster, params, body: { offset, content, end }, request }) {
      // Input can make a task do anything, so being allowed to cancel it is not enough.
      await cluster.authorize(params.id, request.principal, "read");
      const found = await containerOf(cluster, params);
      if (found.end) return { taken: offset, closed: true };
      const write = { container: found.id, offset, bytes: Buffer.from(content, "base64"), end };
      return cluster.caller.ask(agentPeer(found.node), "stdin.write", write);
    },
  }),
  route({
    method: "PUT",
    path: "/v1/files/:digest",
    summary: "Upload an input file, as application/octet-stream, under its SHA-256",
    access: "user",
    params: fileParams,
    response: z.object({ blob: z.string() }),
    async handle({ cluster, params: { digest }, request: { body, claim } }) {
      if (!(body instanceof Readable)) throw new HeddleError("invalid", "send the file as application/octet-stream");
      cluster.disk.check();
      await new Uploads(cluster.blobs).put(digest, body, () => claim?.uploads ?? 1);
      return { blob: digest };
    },
  }),
  route({
    method: "POST",
    path: "/v1/files/:digest/renew",
    summary: "Ask whether an upload is still there, and keep it for another day",
    access: "user",
    params: fileParams,
    response: z.object({ found: z.boolean() }),
    handle: async ({ cluster, params: { digest } }) => ({ found: await new Uploads(cluster.blobs).renew(digest) }),
  }),
];
