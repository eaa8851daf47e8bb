import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import type { Client } from "./client.ts";

/** Gives the cluster a file unless it has it already. The result is the `blob` of an input file's source. */
export async function uploadFile({ transport }: Client, path: string): Promise<string> {
  const hash = createHash("sha256");
  for await (const chunk of createReadStream(path)) hash.update(chunk);
  const digest = hash.digest("hex");
  const params = { digest };
  const { found } = await transport.call("POST /v1/files/:digest/renew", { params });
  if (!found) await transport.call("PUT /v1/files/:digest", { params, upload: () => createReadStream(path) });
  return digest;
}
