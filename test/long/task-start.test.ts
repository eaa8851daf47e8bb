import { execFile } from "node:child_process";
import { chmodSync, existsSync, mkdirSync, readFileSync, rmdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { stopTasks } from "../../dist/src/agent/start.js";
import { twoAccounts } from "../support/accounts.ts";
import { withoutRoot } from "../support/cgroups.ts";
import { heddleHome, MAIN } from "../support/heddle.ts";
import { startNats } from "../support/nats.ts";

const MODULE = 'module() { echo "loaded $2"; }; export -f module';

/** Runs bash lines in which `heddle` is the command, as a user's shell would. */
async function inShell({ directory, home }, lines, env = {}) {
  const script = `heddle() { "${process.execPath}" "${MAIN}" "$@"; }\n${lines}`;
  const options = { cwd: directory, env: { PATH: process.env.PATH, HEDDLE_HOME: home, ...env } };
  return (await promisify(execFile)("bash", ["-ec", script], options)).stdout;
}

async function outputOf(heddle, id) {
  await heddle.client().wait(id);
  return heddle.succeed("logs", id);
}

test("a missing directory fails the task if it was named, and otherwise loses no output", async () => {
  const heddle = heddleHome();
  const { directory } = heddle;
  await heddle.up();
  const client = heddle.client();
  const typo = join(directory, "typo");
  const named = await heddle.run("run", "--chdir", "typo", "--", "true");
  expect(named).toMatchObject({ code: 126, stderr: expect.stringContaining(`${typo}: no such directory`) });
  const fromProgram = await client.wait(await client.submit({ command: "true", directory: typo }));
  expect(fromProgram).toMatchObject({ state: "failed", message: expect.stringContaining(typo) });

  const gone = join(directory, "gone");
  mkdirSync(gone);
  const quick = Number(await inShell(heddle, "cd gone; heddle run -d --hold -o out.txt -- echo kept"));
  const slow = Number(await inShell(heddle, "cd gone; heddle run -d --hold -- sleep 600"));
  rmdirSync(gone);
  await heddle.succeed("release", quick);
  expect(await outputOf(heddle, quick)).toBe("kept\n");
  expect(await heddle.succeed("events", quick)).toMatch(new RegExp(`${gone}.*heddle logs`));
  await heddle.succeed("release", slow);
  await expect.poll(() => heddle.succeed("events", slow)).toContain(gone);
  await client.cancel(slow);
  expect(existsSync(gone)).toBe(false);

  await heddle.succeed("run", "-o", "logs/deep/out", "-e", "errors/err", "--", "sh", "-c", "echo a; echo b >&2");
  expect([heddle.lines("logs/deep/out"), heddle.lines("errors/err")]).toEqual([["a"], ["b"]]);
});

test("a task has its submitter's functions, umask and limits, and the next task has its own", async () => {
  const heddle = heddleHome();
  await heddle.up("-r", "memory=4Gi,vcores=1");
  const client = heddle.client();
  for (const interpreter of ["/bin/bash", "/bin/bash -l", "/usr/bin/env bash"]) {
    heddle.write("job.sh", `#!${interpreter}\nmodule load "$1"\n`);
    const id = Number(await inShell(heddle, `${MODULE}; heddle submit job.sh x`));
    expect(await outputOf(heddle, id)).toContain("loaded x\n");
  }

  const show = "umask; ulimit -Sn; ulimit -Ss; ulimit -St; ulimit -Sl";
  const plain = async () => outputOf(heddle, await client.submit({ command: ["bash", "-c", show] }));
  const before = await plain();
  const limited = "umask 027; ulimit -S -n 300 -s 4000 -t 900 -l 0";
  const lockable = await inShell(heddle, `ulimit -Hl; ${limited}; heddle run --no-stdin -o out -- bash -c '${show}'`);
  expect(heddle.lines("out")).toEqual(["0027", "300", "4000", "900", lockable.trim()]);
  expect(statSync(join(heddle.directory, "out")).mode & 0o777).toBe(0o640);
  expect(await plain()).toBe(before);

  const greedy = { command: "ulimit -Sn; ulimit -Hn", submitter: { limits: { nofile: "unlimited" } } };
  expect(await outputOf(heddle, await client.submit(greedy))).toMatch(/^(\d+)\n\1\n$/);

  heddle.write("job.sh", '#!/bin/bash\n#SBATCH --export=KEPT,SEED=7\necho "$KEPT $SEED [$LEFT]"\n');
  expect(await outputOf(heddle, Number(await inShell(heddle, "KEPT=a LEFT=b heddle submit job.sh")))).toBe("a 7 []\n");
});

test.skipIf(withoutRoot)("an agent that switches users does the same, as the user", async () => {
  const [ana, ben] = await twoAccounts();
  const token = "a-token-for-this-test";
  const heddle = heddleHome({ HEDDLE_NATS: await startNats(), HEDDLE_TOKEN: token });
  chmodSync(heddle.directory, 0o755);
  onTestFinished(() => stopTasks(join(heddle.directory, "agent")));
  heddle.start(["manager"]);
  heddle.start(["agent", "--directory", "agent"]);
  const gateway = heddle.start(["gateway", "--port", "0"]);
  await expect.poll(() => gateway.stdout).toContain("listening: ");
  const env = { HEDDLE_URL: /listening: (\S+)/.exec(gateway.stdout)[1], HEDDLE_TOKEN: token };
  const script = join(heddle.directory, heddle.write("job.sh", "#!/bin/bash\nmodule load x; ulimit -Sn\n"));
  const submit = (user, flags) =>
    inShell(
      heddle,
      `${MODULE}; cd ${ana.home}; umask 077; ulimit -Sn 300
      id=$(heddle submit --as ${user.name} ${flags} ${script}); heddle wait $id 2>&1 || true; heddle logs $id; heddle events $id`,
      env,
    );

  await submit(ana, "-o logs/out");
  expect(readFileSync(join(ana.home, "logs/out"), "utf8")).toBe("loaded x\n300\n");
  expect(statSync(join(ana.home, "logs"))).toMatchObject({ uid: ana.uid, mode: 0o40700 });
  expect(await submit(ben, "-o out")).toMatch(new RegExp(`loaded x.*directory ${ana.home} or cannot enter`, "s"));
  expect(await submit(ben, "--chdir .")).toContain(`cannot run in ${ana.home}: Permission denied`);
  expect(await submit(ben, `--input ${ana.home}/logs/out`)).toContain("logs/out: Permission denied");
});

test("a task that runs again keeps its output and knows how often it has restarted", async () => {
  const heddle = heddleHome();
  await heddle.up();
  heddle.write("out", "an earlier job's\n");
  const lines = [
    "#!/bin/bash",
    "#SBATCH -o out",
    "#HEDDLE --retries 1 --retry-delay 1ms",
    'echo "$HEDDLE_RESTART_COUNT [$SLURM_RESTART_COUNT]"',
    "case $HEDDLE_RESTART_COUNT in 0) exit 1 ;; 1) sleep 600 ;; esac",
  ];
  const id = Number(await heddle.succeed("submit", heddle.write("job.sh", lines.join("\n"))));
  await expect.poll(() => heddle.lines("out")).toEqual(["0 []", "1 [1]"]);
  await heddle.succeed("requeue", id);
  await heddle.client().wait(id);
  expect(heddle.lines("out")).toEqual(["0 []", "1 [1]", "2 [2]"]);
});
