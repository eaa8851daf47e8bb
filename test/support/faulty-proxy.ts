import { once } from "node:events";
import { createServer, request as forward } from "node:http";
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
  onTestFinished(() => void server.close().closeAllConnections());
  await once(server.listen(0, "127.0.0.1"), "listening");
  proxy.url = `http://127.0.0.1:${server.address().port}`;
  return proxy;
}
