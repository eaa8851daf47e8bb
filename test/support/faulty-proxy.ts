import { once } from "node:events";
import { createServer, request as forward } from "node:http";
import { connect } from "node:net";
import { pipeline } from "node:stream";
import { onTestFinished } from "vitest";

/**
 * A reverse proxy on loopback. `proxy.fault(request)` says what goes wrong with a request, if anything: "silence", or
 * an answer `{ status, headers, body }`, which with `forwarded` comes after the gateway has carried the request out.
 */
export async function faultyProxy(gatewayUrl) {
  const proxy = { url: "", fault: (_) => undefined };
  const server = createServer((request, response) => {
    const fault = proxy.fault(request);
    if (fault === "silence") return;
    const fail = () => response.writeHead(fault.status, fault.headers).end(fault.body ?? "<html>Sorry</html>");
    if (fault && !fault.forwarded) return fail();
    const { method, headers } = request;
    const outgoing = forward(gatewayUrl + request.url, { method, headers }, (answer) => {
      if (fault) answer.resume().on("end", fail);
      else answer.pipe(response.writeHead(answer.statusCode, answer.headers));
    });
    request.pipe(outgoing).on("error", () => response.destroy());
  });
  const upgraded = new Set();
  server.on("upgrade", (request, socket) => {
    upgraded.add(socket.on("error", () => {}));
    const fault = proxy.fault(request);
    if (fault === "silence") return;
    const lines = (headers) => Object.entries(headers).map(([name, value]) => `${name}: ${value}\r\n`);
    if (fault) {
      const body = fault.body ?? "<html>Sorry</html>";
      const headers = lines({ ...fault.headers, "content-length": body.length }).join("");
      return void socket.end(`HTTP/1.1 ${fault.status} Sorry\r\n${headers}\r\n${body}`);
    }
    const { hostname, port } = new URL(gatewayUrl);
    const outgoing = connect(Number(port), hostname);
    outgoing.write(`GET ${request.url} HTTP/1.1\r\n${lines(request.headers).join("")}\r\n`);
    pipeline(socket, outgoing, socket, () => {});
  });
  onTestFinished(() => {
    server.close().closeAllConnections();
    for (const socket of upgraded) socket.destroy();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  proxy.url = `http://127.0.0.1:${server.address().port}`;
  return proxy;
}
