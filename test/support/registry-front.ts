import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, get } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { scratch } from "./scratch.ts";

/**
 * A server on loopback that gives a registry other manners. `handle` gets each request, its response, and a function that
 * lets the registry answer. With a certificate it speaks TLS. Resolves with its host, and ends with the test.
 */
export async function inFrontOf(registry, handle, certificate?) {
  const server = certificate ? createTlsServer(certificate) : createServer();
  server.on("request", (request, response) => {
    const pass = () =>
      get(`http://${registry.host}${request.url}`, { headers: request.headers }, (answer) =>
        answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
      ).on("error", () => response.destroy());
    handle(request, response, pass);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return `127.0.0.1:${server.address().port}`;
}

/** Signed by itself. `path` is its file. */
export function certificateFor(name) {
  const directory = scratch();
  const [key, path] = [join(directory, "key.pem"), join(directory, "certificate.pem")];
  const subject = ["-subj", `/CN=${name}`, "-addext", `subjectAltName=DNS:${name}`];
  const files = ["-keyout", key, "-out", path];
  execFileSync("openssl", ["req", "-x509", "-newkey", "rsa:2048", "-nodes", ...subject, ...files], { stdio: "pipe" });
  return { key: readFileSync(key), cert: readFileSync(path), path };
}
