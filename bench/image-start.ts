// What an image that the node already has adds to a start. It needs umoci, skopeo, bubblewrap and docker-registry.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { freePort } from "../src/deploy/io/ports.ts";
import { withCluster } from "./cluster.ts";
import { type Settings, showTarget, until } from "./measure.ts";
import { output } from "./peers/cache.ts";
import { measureStarts, showStarts } from "./start.ts";

const STARTS_A_RUN = 20;
const TARGET_MS = 100;
/** The image is empty and has these mounted, so that every task starts the same bash. */
const MOUNTS = ["/usr", "/bin", "/lib", "/lib64", tmpdir()].filter(existsSync).map((path) => `${path}:${path}`);

export async function run({ runs }: Settings): Promise<void> {
  const directory = mkdtempSync(join(tmpdir(), "heddle-bench-"));
  const layout = join(directory, "layout");
  const address = `127.0.0.1:${await freePort(0)}`;
  const settings = { version: "0.1", storage: { inmemory: {} }, http: { addr: address } };
  writeFileSync(join(directory, "registry.yml"), JSON.stringify(settings));
  const registry = spawn("docker-registry", ["serve", join(directory, "registry.yml")], { stdio: "ignore" });
  try {
    await once(registry, "spawn");
    await output("umoci", ["init", "--layout", layout]);
    await output("umoci", ["new", "--image", `${layout}:latest`]);
    await output("umoci", [
      "insert",
      "--rootless",
      "--image",
      `${layout}:latest`,
      join(directory, "registry.yml"),
      "/note",
    ]);
    await until("the registry to listen", () => fetch(`http://${address}/v2/`).catch(() => false));
    const copy = ["copy", "--dest-tls-verify=false", `oci:${layout}`, `docker://${address}/bench`];
    await output("skopeo", ["--insecure-policy", ...copy]);
    await compare({ "a layout": `oci:${layout}`, "a registry": `${address}/bench` }, runs);
  } finally {
    registry.kill();
    rmSync(directory, { recursive: true });
  }
}

/** Each start is a job of its own, so each proves anew that its user may have the image. The warm-up run pulls it. */
function compare(images: Record<string, string>, runs: number): Promise<void> {
  return withCluster([], async (client) => {
    const measure = (image?: string): Promise<number[][]> =>
      measureStarts(runs, STARTS_A_RUN, async (script) => {
        await client.wait(
          await client.submit({ command: ["/bin/bash", "-c", script], image, mounts: image ? MOUNTS : undefined }),
        );
      });
    const plain = showStarts("no image", await measure());
    for (const [source, image] of Object.entries(images)) {
      const { p50 } = showStarts(`from ${source}`, await measure(image));
      showTarget(`ms that a cached image from ${source} adds`, p50 - plain.p50, "at most", TARGET_MS);
    }
  });
}
