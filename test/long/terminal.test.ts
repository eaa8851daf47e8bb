import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { heddleHome, MAIN } from "../support/heddle.ts";
import { requireProgram } from "../support/programs.ts";
import { openTmux } from "../support/tmux.ts";

const HEDDLE = `${process.execPath} ${MAIN}`;
const SHELL = "env PS1='node$ ' bash --norc";
const AT_HOME = /here\$$/;
const ON_NODE = /node\$$/;

async function terminalOn(context, heddle) {
  const env = { HEDDLE_HOME: heddle.home, HEDDLE_URL: "", HEDDLE_TOKEN: "" };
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
