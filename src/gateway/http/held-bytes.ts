// Counts the bodies of requests and of answers against their user's limit, for as long as the gateway holds them.
import { type Readable, Transform } from "node:stream";
import type { FastifyReply, FastifyRequest } from "fastify";
import type { Claim } from "./limits.ts";

/** A body up to this size is counted before it arrives, and such an answer not at all, since the kernel takes it. */
const SMALL_BYTES = 64 * 1024;
/** What an upload holds at the least: its smallest piece. */
export const UPLOAD_BYTES = 128 * 1024;
const UPLOAD_TYPE = /^application\/octet-stream\s*(;|$)/i;

/** A large body counts as it arrives, so a slow one costs what it has sent and not what it has announced. */
export function countBody({ headers }: FastifyRequest, body: Readable, claim: Claim): Readable {
  if (UPLOAD_TYPE.test(headers["content-type"] ?? "")) {
    claim.addUpload(UPLOAD_BYTES);
    return body;
  }
  const announced = headers["transfer-encoding"] === undefined ? Number(headers["content-length"] ?? 0) : Infinity;
  if (announced <= SMALL_BYTES) {
    claim.add(announced);
    return body;
  }
  const counter = new Transform({
    transform(chunk: Buffer, _, done) {
      try {
        claim.add(chunk.length);
      } catch (error) {
        return done(error as Error);
      }
      done(null, chunk);
    },
  });
  // The parser listens for a refusal only while it reads. What follows is dropped, so that the answer can be heard.
  counter.on("error", () => body.resume());
  return body.pipe(counter);
}

/** Throws in place of a large answer to a user who has left too many unread. A change is made, so it is always told. */
export function countAnswer({ method }: FastifyRequest, reply: FastifyReply, answer: unknown, claim: Claim): void {
  const bytes = typeof answer === "string" || answer instanceof Uint8Array ? answer.length : 0;
  if (bytes > SMALL_BYTES && method === "GET" && reply.statusCode < 400) claim.add(bytes);
}
