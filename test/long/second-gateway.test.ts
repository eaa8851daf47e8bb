import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { echoServer, exchange, portIn, startForward } from "../support/forwarding.ts";
import { heddleHome } from "../support/heddle.ts";
import { requireProgram } from "../support/programs.ts";

test("exec, forward and terminals work through a second gateway that serves TLS", async (context) => {
  const openssl = requireProgram(context, "openssl");
  const heddle = heddleHome();
  await heddle.up("--cluster", "--agents", "1");
  const request = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test";
  const options = { cwd: heddle.directory, stdio: "ignore" };
  execFileSync(openssl, [...request.split(" "), "-addext", "subjectAltName=IP:127.0.0.1"], options);
  const [nats, token] = ["cluster/nats.url", "admin.token"].map((name) =>
    readFileSync(join(heddle.home, name), "utf8").trim(),
  );
  const flags = "--name second --port 0 --directory second --tls-cert cert.pem --tls-key key.pem".split(" ");
  const gateway = heddle.start(["gateway", "--nats", nats, "--token", token, ...flags]);
  await expect.poll(() => gateway.stdout + gateway.stderr).toContain("listening: https://");
  const url = /listening: (\S+)/.exec(gateway.stdout)[1];
  const secure = heddle.commandOf({
    env: { HEDDLE_URL: url, HEDDLE_TOKEN: token, HEDDLE_CA: join(heddle.directory, "cert.pem") },
  });

  const id = await heddle.detach("--port", "--", ...echoServer("port"));
  await portIn(heddle, "port");
  const content = randomBytes(2_000_000).toString("hex");
  const forward = await startForward(secure, id, "0:");
  expect(String(await exchange(forward.port, content)) === `${content}bye`).toBe(true);
  const piped = await secure.start(["exec", id, "--", "sh", "-c", "cat; exit 4"], { input: content }).done;
  expect([piped.code, piped.stderr, piped.stdout === content]).toEqual([4, "", true]);
  expect(await secure.succeed("exec", id, "--pty", "--", "stty", "size")).toBe("24 80\r\n");
  expect(await secure.succeed("run", "--pty", "--", "stty", "size")).toBe("24 80\r\n");
});
