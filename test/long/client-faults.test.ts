import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { delayAfter, parseRetryAfterMs } from "../../src/client/retries.ts";
import { faultyProxy } from "../support/faulty-proxy.ts";
import { heddleHome, MAIN } from "../support/heddle.ts";

/** A cluster, and `start` for a command that reaches it through a proxy. */
async function behindProxy() {
  const heddle = heddleHome();
  const proxy = await faultyProxy((await heddle.up()).url);
  const { token } = JSON.parse(readFileSync(join(heddle.home, "client.json"), "utf8"));
  const start = (args, env = {}) => heddle.start(args, { env: { HEDDLE_URL: proxy.url, HEDDLE_TOKEN: token, ...env } });
  return { heddle, proxy, start };
}

const refusal = (status, code, message) => ({ status, body: JSON.stringify({ error: { code, message } }) });

test("a pause doubles up to a limit, is spread out, and is never shorter than the server asks", () => {
  const range = (failure, failures) => [0, 1].map((chance) => delayAfter(failure, failures, chance));
  expect([1, 2, 20].map((failures) => range({ kind: "proxy" }, failures))).toEqual([
    [100, 200],
    [200, 400],
    [2500, 5000],
  ]);
  expect(range({ kind: "throttled", retryAfterMs: 7000 }, 1)).toEqual([7000, 7100]);
  const headers = ["3", new Date(9000).toUTCString(), "soon", undefined];
  expect(headers.map((header) => parseRetryAfterMs(header, 5000))).toEqual([3000, 4000, undefined, undefined]);
});

test("commands ride out a proxy's failures and a 429, repeat only what is safe, and in the end give the cause", async () => {
  const { heddle, proxy, start } = await behindProxy();
  const faults = [{ status: 502, forwarded: true }, { status: 429 }, { status: 504, forwarded: true }, { status: 503 }];
  let seen = new Set();
  // The first request of each kind fails. The submission does so after it has been carried out.
  proxy.fault = ({ method, url }) => {
    const kind = method + url.replace(/\?.*|\d+/g, "");
    return seen.has(kind) ? undefined : faults[(seen.add(kind).size - 1) % faults.length];
  };
  const file = heddle.write("input", randomBytes(3_000_000));
  const run = await start(["run", "--file", file, "--", "sh", "-c", 'wc -c <"$HEDDLE_WORK_DIR/input"; exit 7']).done;
  expect(run).toMatchObject({ code: 7, stdout: "3000000\n" });
  expect(run.stderr).toMatch(/^heddle: .* answered 502 Bad Gateway.*; waiting, and trying again for up to 2m\n$/);
  const { jobs } = await heddle.client().jobs();
  expect(jobs).toHaveLength(1);
  seen = new Set();
  expect(await start(["logs", jobs[0].id]).done).toMatchObject({ code: 0, stdout: "3000000\n" });
  seen = new Set();
  expect((await start(["wait", jobs[0].id]).done).code).toBe(7);

  seen = new Set();
  const token = await start(["token", "create", "ana"]).done;
  expect(token).toMatchObject({ code: 1, stderr: expect.stringMatching(/502.*may have been made/) });
  expect((await heddle.client().access.tokens()).tokens).toHaveLength(1);

  proxy.fault = () => ({ status: 504 });
  expect((await start(["jobs"], { HEDDLE_RETRY_FOR: "1s" }).done).stderr).toMatch(
    /gave up after \d+s: .* answered 504/,
  );
  proxy.fault = () => ({ status: 429, headers: { "retry-after": "3600" } });
  expect((await start(["jobs"]).done).stderr).toMatch(/429 Too Many Requests; it asks to be tried again in 1h/);

  // A quota is told at once.
  proxy.fault = () => undefined;
  await heddle.client().applyQueues("maxJobMemoryPerUser: 1Mi\nqueues:\n  default: {}\n");
  const submit = () =>
    start(
      ["run", "--detach", "--hold", "--", "true"],
      Object.fromEntries([1, 2, 3, 4, 5, 6].map((at) => [`LARGE_${at}`, "x".repeat(100_000)])),
    ).done;
  expect((await submit()).code).toBe(0);
  const refused = await submit();
  expect(refused.code).toBe(1);
  expect(refused.stderr).toMatch(
    /^heddle: the unfinished jobs of .* one user may have 1 MiB; .*maxJobMemoryPerUser\n$/,
  );
});

test("run exits with its job's code when the output cannot be had, and says why", async () => {
  const { proxy, start } = await behindProxy();
  const cases = [
    [refusal(500, "internal", "the index is broken"), /cannot get the output of job \d+: the index is broken/],
    [refusal(503, "unavailable", "the store is away"), /cannot get the output of job \d+: .*the store is away/],
    [refusal(404, "not-found", "there is no GET /v1/jobs/1/output"), /older than this client .*upgrade the gateway/],
  ];
  for (const [fault, message] of cases) {
    proxy.fault = ({ url }) => (url.includes("/output") ? fault : undefined);
    const run = start(["run", "--", "sh", "-c", "echo hi; exit 7"], { HEDDLE_RETRY_FOR: "300ms" });
    expect(await run.done).toMatchObject({ code: 7, stdout: "", stderr: expect.stringMatching(message) });
  }
});

test("each command that waits dies by its signal, also when the gateway is silent", async () => {
  const { heddle, proxy, start } = await behindProxy();
  const started = async (...args) => {
    const command = start(args);
    await expect.poll(() => command.stdout).toMatch(/\d\n/);
    return command;
  };
  const run = () => started("run", "--resources", "memory=64Mi", "--", "sh", "-c", "echo $HEDDLE_JOB_ID; sleep 600");
  const hungUp = await run();
  hungUp.child.kill("SIGHUP");
  expect((await hungUp.done).code).toBe("SIGHUP");
  expect((await heddle.client().job(Number(hungUp.stdout))).state).toBe("cancelled");

  const running = await run();
  const id = Number(running.stdout);
  const following = await started("logs", "-f", id);
  const asked = [];
  proxy.fault = ({ method, url }) => asked.push(`${method} ${url}`) && "silence";
  const submitting = start(["run", "--", "true"]);
  await expect.poll(() => asked).toContain("POST /v1/jobs");
  const commands = [running, submitting, following, start(["wait", id])];
  for (const { child } of commands) child.kill("SIGTERM");
  for (const { done } of commands) expect((await done).code).toBe("SIGTERM");
  expect(running.stderr).toContain(`did not confirm that job ${id} is cancelled; heddle cancel ${id}`);
  expect(submitting.stderr).toContain("has not answered the submission");
  await heddle.client().cancel(id);
});

test("Ctrl-C cancels the job and stops a shell's loop", async () => {
  const heddle = heddleHome();
  await heddle.up();
  const loop = 'for i in 1 2; do "$0" "$1" run -- sh -c "echo started; sleep 50"; done';
  const env = { ...process.env, HEDDLE_HOME: heddle.home, HEDDLE_URL: "", HEDDLE_TOKEN: "" };
  const options = { cwd: heddle.directory, env, detached: true, stdio: ["ignore", "pipe", "ignore"] };
  const shell = spawn("bash", ["-c", loop, process.execPath, MAIN], options);
  onTestFinished(() => void shell.kill("SIGKILL"));
  await once(shell.stdout, "data");
  // As a terminal does: to the whole group.
  process.kill(-shell.pid, "SIGINT");
  expect(await once(shell, "exit")).toEqual([null, "SIGINT"]);
  expect((await heddle.client().jobs()).jobs).toMatchObject([{ state: "cancelled" }]);
});
