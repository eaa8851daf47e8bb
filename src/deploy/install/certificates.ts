import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { isIP } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { codeOf, HeddleError, messageOf } from "../../model/errors.ts";

const DAYS = "3650";
const NEW_KEY = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-keyout", "key"];
/** In place of the system's own file, whose default extensions differ from one system to the next. */
const CONFIGURATION = "[req]\ndistinguished_name = name\n[name]\n[extensions]\n";

/** Both in PEM. */
export interface Certificate {
  cert: string;
  key: string;
}

export function newAuthority(): Certificate {
  const settings = `${CONFIGURATION}basicConstraints = critical,CA:TRUE\nkeyUsage = critical,keyCertSign\nsubjectKeyIdentifier = hash\n`;
  const request = ["req", "-x509", "-config", "settings", "-extensions", "extensions", "-subj", "/CN=Heddle authority"];
  return withOpenssl({ settings }, [[...request, ...NEW_KEY, "-days", DAYS, "-out", "cert"]]);
}

/** It serves as a client's certificate too, since NATS servers show it to each other. */
export function newServerCertificate(authority: Certificate, hosts: string[]): Certificate {
  const names = [...new Set(hosts)].map((host) => `${isIP(host) ? "IP" : "DNS"}:${host}`);
  const settings = `${CONFIGURATION}subjectAltName = ${names}\nextendedKeyUsage = serverAuth,clientAuth\n`;
  const signer = ["-CA", "ca.crt", "-CAkey", "ca.key", "-CAcreateserial", "-days", DAYS];
  return withOpenssl({ settings, "ca.crt": authority.cert, "ca.key": authority.key }, [
    ["req", "-config", "settings", "-subj", "/CN=Heddle server", ...NEW_KEY, "-out", "request"],
    ["x509", "-req", "-in", "request", ...signer, "-extfile", "settings", "-extensions", "extensions", "-out", "cert"],
  ]);
}

function withOpenssl(files: Record<string, string>, commands: string[][]): Certificate {
  const cwd = mkdtempSync(join(tmpdir(), "heddle-init-"));
  try {
    for (const [name, text] of Object.entries(files)) writeFileSync(join(cwd, name), text);
    for (const args of commands) execFileSync("openssl", args, { cwd, stdio: "pipe" });
    return { cert: readFileSync(join(cwd, "cert"), "utf8"), key: readFileSync(join(cwd, "key"), "utf8") };
  } catch (error) {
    const cause = codeOf(error) === "ENOENT" ? "openssl is not installed; install it" : messageOf(error);
    throw new HeddleError("unavailable", `cannot make a certificate: ${cause}`);
  } finally {
    rmSync(cwd, { recursive: true });
  }
}
