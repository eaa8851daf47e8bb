import { isIPv6 } from "node:net";
import { MAX_FILE_STORE_BYTES } from "../../runtime/nats/durability.ts";
import { hostAndPort, type Installation, lines, SERVER } from "./installation-record.ts";
import { trustLines } from "./nats-identities.ts";

/** Debian 12 has 2.9, which refuses to start with a setting that it does not know. */
export const OLD_NATS = [
  `if "\${NATS_SERVER:-nats-server}" --version 2>/dev/null | grep -q 'v2\\.[0-9]\\.'; then`,
  '  echo "this nats-server cannot sync each write, so a power cut can lose accepted jobs; upgrade it" >&2',
  `  sed -i '/^  sync_interval/d' "$DESTDIR${SERVER}/nats.conf"`,
  "fi",
];

/** The configuration of one server's nats-server. */
export async function natsFile(
  { cluster, servers, ports, routePassword, seeds, machines }: Installation,
  host: string,
): Promise<string> {
  const revokedKeys = machines.filter(({ revoked }) => revoked).map(({ key }) => key);
  const tls = `tls { cert_file: "${SERVER}/server.crt", key_file: "${SERVER}/server.key", ca_file: "${SERVER}/ca.crt", timeout: 5 }`;
  const everywhere = isIPv6(host) ? "::" : "0.0.0.0";
  const routes = servers.map((server) => `"nats://route:${routePassword}@${hostAndPort(server, ports.routes)}"`);
  const clustering = [
    "cluster {",
    `  name: "${cluster}"`,
    `  listen: "${hostAndPort(everywhere, ports.routes)}"`,
    `  advertise: "${hostAndPort(host, ports.routes)}"`,
    "  no_advertise: true",
    `  authorization { user: route, password: "${routePassword}", timeout: 5 }`,
    `  routes: [${routes.join(", ")}]`,
    `  ${tls}`,
    "}",
  ];
  return lines([
    `server_name: "${host.replace(/\W/g, "-")}"`,
    `listen: "${hostAndPort(everywhere, ports.nats)}"`,
    tls,
    "# sync_interval takes nats-server 2.10 or later. Without it, a power cut can lose accepted jobs.",
    "jetstream {",
    '  store_dir: "/var/lib/heddle/nats"',
    "  # More than any disk. The default is 75% of the space that is free at the start, which a full store exceeds.",
    `  max_file_store: ${MAX_FILE_STORE_BYTES}`,
    "  sync_interval: always",
    "}",
    ...(servers.length > 1 ? clustering : []),
    ...(await trustLines(seeds, revokedKeys)),
  ]);
}
