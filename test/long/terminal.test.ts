import { execFileSync } from "node:child_process";
import { chmodSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { stopTasks } from "../../dist/src/agent/start.js";
import { Client } from "../../src/client/client.ts";
import { TerminalConnection } from "../../src/client/terminal.ts";
import { twoAccounts } from "../support/accounts.ts";
import { withoutRoot } from "../support/cgroups.ts";
import { heddleHome, MAIN } from "../support/heddle.ts";
import { buildLayout, requireImageTools } from "../support/images.ts";
import { startNats } from "../support/nats.ts";
import { requireProgram } from "../support/programs.ts";
import { openTmux } from "../support/tmux.ts";

const HEDDLE = `${process.execPath} ${MAIN}`;
const SHELL = "env PS1='node$ ' bash --norc";
const AT_HOME = /here\$$/;
const ON_NODE = /node\$$/;

async function terminalOn(context, heddle, moreEnv = {}) {
  const env = { HEDDLE_HOME: heddle.home, HEDDLE_URL: "", HEDDLE_TOKEN: "", ...moreEnv };
  const tmux = await openTmux(context, { cwd: heddle.directory, env });
  await tmux.shows(AT_HOME);
  const device = await tmux.ask("pane_tty");
  return { ...tmux, settings: () => execFileSync("stty", ["-g", "-F", device], { encoding: "utf8" }) };
}

test("a shell on a node runs top and vim, follows a resize, and survives the death of each server", async (context) => {
  requireProgram(context, "vim");
  requireProgram(context, "top");
  const heddle = heddleHome();
  await heddle.up("--cluster", "--agents", "1");
  const { enter, press, shows, resize, settings } = await terminalOn(context, heddle);
  const before = settings();
  await enter(`${HEDDLE} run --pty -- ${SHELL}; echo "code $?"`);
  await shows(ON_NODE);
  await enter('echo "$(stty size) $TERM"');
  await shows(/^30 100 (tmux|screen)/m);

  await enter("top");
  await shows(/load average[\s\S]*PID +USER/);
  await press("q");
  await shows(ON_NODE);

  await enter("clear; sh -c 'echo asleep; exec sleep 600'");
  await shows(/^asleep$/m);
  await press("C-z");
  await shows(/Stopped +sh -c[\s\S]*node\$$/);
  await enter("clear; fg");
  await shows(/^sh -c 'echo asleep; exec sleep 600'$/);
  await press("C-c");
  await enter('echo "interrupted $?"');
  await shows(/^interrupted 130$/m);

  await enter("vim -u NONE -N notes");
  await shows(/"notes" \[New/);
  await resize(40, 120);
  await shows(/(\n~){38}/);
  await press("i");
  for (const role of ["manager", "gateway", "agent"]) {
    for (const { pid } of heddle.processes().filter((entry) => entry.role === role)) process.kill(pid, "SIGKILL");
    // These keys are typed while the server is away, and must arrive once.
    await enter(`no ${role}`);
    await shows(new RegExp(`^no ${role}$`, "m"));
  }
  await press("Escape");
  await enter(":wq");
  await shows(ON_NODE);
  expect(heddle.lines("notes")).toEqual(["no manager", "no gateway", "no agent"]);

  await enter("clear; stty size; exit 7");
  await shows(/^40 120\nexit\ncode 7\nhere\$$/);
  expect(settings()).toBe(before);
});

test("the terminal is put back however the command ends, and its job ends too", async (context) => {
  requireProgram(context, "vim");
  const heddle = heddleHome();
  await heddle.up();
  const { enter, shows, ask, settings } = await terminalOn(context, heddle);
  const before = settings();
  const newestJob = async () => (await heddle.client().jobs({ all: true })).jobs[0].id;

  await enter(`${HEDDLE} run -- bash`);
  await shows(/bash gets no input from your terminal; .* --pty -- bash\nhere\$$/);

  const ends = [
    ["SIGTERM", { state: "cancelled" }],
    ["SIGKILL", { state: "failed", message: expect.stringMatching(/no client was attached to its terminal for 3s/) }],
  ];
  for (const [signal, end] of ends) {
    await enter(`clear; sh -c 'echo $$ > pid; exec "$@"' sh ${HEDDLE} run --pty --pty-timeout 3s -- ${SHELL}`);
    await shows(ON_NODE);
    await enter("vim -u NONE -N -n notes");
    await expect.poll(() => ask("alternate_on")).toBe("1");
    process.kill(Number(readFileSync(join(heddle.directory, "pid"), "utf8")), signal);
    await expect.poll(settings).toBe(before);
    await expect.poll(() => ask("alternate_on")).toBe("0");
    expect(await heddle.client().wait(await newestJob())).toMatchObject(end);
  }
  const holders = () =>
    execFileSync("find", [heddle.home, "-type", "s", "-path", "*/terminals/*"], { encoding: "utf8" });
  await expect.poll(holders).toBe("");
});

test("exec hints at --pty, leaves the screen to the shell when it is ended, and does not delay a cancel", async (context) => {
  requireProgram(context, "vim");
  const heddle = heddleHome();
  await heddle.up();
  const id = await heddle.detach("--", "sleep", "600");
  const { enter, press, shows, ask, settings } = await terminalOn(context, heddle);
  const before = settings();

  await enter(`${HEDDLE} exec ${id} sh`);
  await shows(/sh has no terminal, so it shows no prompt/);
  await press("C-d");
  await shows(AT_HOME);

  await enter(
    `clear; sh -c 'echo $$ > pid; exec "$@"' sh ${HEDDLE} exec ${id} --pty vim -u NONE -N -n; echo "code $?"`,
  );
  await expect.poll(() => ask("alternate_on")).toBe("1");
  process.kill(Number(heddle.lines("pid")[0]), "SIGTERM");
  await expect.poll(() => ask("alternate_on")).toBe("0");
  await shows(/^code 143\nhere\$$/m);
  expect(settings()).toBe(before);

  await enter(`clear; ${HEDDLE} exec ${id} --pty ${SHELL}`);
  await shows(ON_NODE);
  await heddle.client().cancel(id);
  const { events } = await heddle.client().wait(id);
  const timeOf = (kind) => events.find((event) => event.kind === kind).at;
  expect(timeOf("finished") - timeOf("stopping")).toBeLessThan(4000);
  await shows(/^node\$\nheddle: the command was stopped with its task/m);
});

test("under a root agent a terminal is its user's, in an image too, and nobody else may attach", async (context) => {
  if (withoutRoot) context.skip(withoutRoot);
  requireImageTools(context);
  requireProgram(context, "bwrap");
  const [ana, ben] = await twoAccounts();
  const token = "a-token-for-this-test";
  const heddle = heddleHome({ HEDDLE_NATS: await startNats(), HEDDLE_TOKEN: token });
  chmodSync(heddle.directory, 0o755);
  onTestFinished(() => stopTasks(join(heddle.directory, "agent")));
  heddle.start(["manager"]);
  heddle.start(["agent", "--directory", "agent", "--resources", "memory=4Gi,vcores=4"]);
  const gateway = heddle.start(["gateway", "--port", "0"]);
  await expect.poll(() => gateway.stdout).toContain("listening: ");
  const url = /listening: (\S+)/.exec(gateway.stdout)[1];
  const administrator = new Client({ url, token });
  const tokenOf = async ({ name }) => (await administrator.access.createToken({ user: name })).token;
  const env = { HEDDLE_URL: url, HEDDLE_TOKEN: await tokenOf(ana) };
  const { enter, press, shows } = await terminalOn(context, heddle, env);

  for (const image of ["", `--image oci:${buildLayout()}`]) {
    await enter(`clear; ${HEDDLE} run --pty --chdir ${ana.home} ${image} -- env PS1='node$ ' sh; echo "code $?"`);
    await shows(ON_NODE);
    await enter('echo "$(id -u) $(stat -c %u:%a $(tty)) $(stty size </dev/tty)"');
    await shows(new RegExp(`^${ana.uid} ${ana.uid}:600 30 100$`, "m"));
    await enter("sh -c 'echo asleep; exec sleep 600'");
    await shows(/^asleep$/m);
    await press("C-z");
    await shows(/Stopped[\s\S]*node\$$/);
    await enter("kill -9 %1; fg; exit 7");
    await shows(/^code 7\nhere\$$/m);
  }

  await enter(`clear; ${HEDDLE} run --pty -- sh -c 'echo reading; exec cat'`);
  await shows(/^reading$/m);
  const [{ id: job }] = (await administrator.jobs()).jobs;
  const { value: container } = await administrator.containers(job).next();
  const attach = ({ transport }) => {
    const screen = { size: { rows: 24, columns: 80 }, write: async () => {} };
    const connection = new TerminalConnection(transport, container, screen);
    void connection.type(Buffer.from("\x04"));
    return connection.run();
  };
  await expect(attach(new Client({ url, token: await tokenOf(ben) }))).rejects.toMatchObject({ code: "forbidden" });
  await attach(administrator);
  await shows(/another client has attached to its terminal\nhere\$$/);
  expect(await administrator.wait(job)).toMatchObject({ state: "succeeded" });
});
