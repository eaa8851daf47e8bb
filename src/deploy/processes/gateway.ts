import { readFileSync } from "node:fs";
import { userInfo } from "node:os";
import { createSecureContext } from "node:tls";
import { yarnPlugin } from "../../compat/yarn/gateway-plugin.ts";
import { type Backend, type GatewaySettings, startGateway } from "../../gateway/start.ts";
import { HeddleError, messageOf } from "../../model/errors.ts";
import type { Lifetime } from "../../runtime/lifetime.ts";
import { createLog } from "../../runtime/log.ts";
import { isLoopback } from "../../runtime/loopback.ts";
import type { YarnGatewayOptions } from "./yarn-options.ts";

/** Returns its URL. */
export async function serveGateway(
  lifetime: Lifetime,
  name: string,
  settings: Omit<GatewaySettings, "administrator">,
  backend: Backend,
  yarn: YarnGatewayOptions = {},
): Promise<string> {
  const whole = { ...settings, administrator: ownUser(), plugins: [yarnPlugin] };
  const gateway = await startGateway(whole, backend, createLog("gateway", name));
  lifetime.onStop(gateway.stop);
  if (yarn.yarnRpc) lifetime.onStop(await (await import("./yarn-gateway.ts")).serveYarn(yarn, whole, gateway, backend));
  return gateway.url;
}

export function tlsOf(options: {
  host: string;
  tlsCert?: string;
  tlsKey?: string;
  insecure?: boolean;
}): GatewaySettings["tls"] {
  const { host, tlsCert, tlsKey, insecure } = options;
  if (tlsCert === undefined && tlsKey === undefined) {
    if (insecure || isLoopback(host)) return undefined;
    const fix = "give --tls-cert and --tls-key, or --insecure on a network that you trust";
    throw new HeddleError("invalid", `listening on ${host} without TLS would show tokens to the network; ${fix}`);
  }
  if (tlsCert === undefined || tlsKey === undefined)
    throw new HeddleError("invalid", "give both --tls-cert and --tls-key");
  try {
    const tls = { cert: readFileSync(tlsCert, "utf8"), key: readFileSync(tlsKey, "utf8") };
    createSecureContext(tls);
    return tls;
  } catch (error) {
    throw new HeddleError(
      "invalid",
      `cannot use the certificate ${tlsCert} with the key ${tlsKey}: ${messageOf(error)}`,
    );
  }
}

function ownUser(): string {
  try {
    return userInfo().username;
  } catch {
    // A container may run under a uid that has no name.
    return process.env.USER ?? "admin";
  }
}
