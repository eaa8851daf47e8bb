import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { PseudoTerminal } from "../../src/agent/terminal/pseudo-terminal.ts";
import { ScreenModes } from "../../src/cli/terminal/screen-modes.ts";

function onTerminal(script) {
  const terminal = new PseudoTerminal({ rows: 30, columns: 100 });
  onTestFinished(() => terminal.close());
  const child = spawn("bash", ["-c", `exec <>${terminal.path} >&0 2>&0; ${script}`], {
    detached: true,
    stdio: "ignore",
  });
  const exited = once(child, "exit").finally(() => terminal.finish());
  return { terminal, exited };
}

test("a terminal has its size, and gives the output that nobody had read when its program exited", async () => {
  const { terminal, exited } = onTerminal("stty size </dev/tty; seq 1000");
  await exited;
  const lines = (await text(terminal.output)).split("\r\n");
  expect([lines[0], lines.length, lines.at(-2)]).toEqual(["30 100", 1002, "1000"]);
});

test("a paste that is longer than the terminal's queue waits for the program, and arrives whole", async () => {
  const { terminal } = onTerminal("stty raw -echo; echo ready; head -c 300000 | wc -c");
  await once(terminal.output, "readable");
  terminal.input.write(Buffer.alloc(300_000, "x"));
  expect(await text(terminal.output)).toBe("ready\n300000\n");
});

test("no child inherits the master side, so closing it hangs the program up", async () => {
  const { terminal, exited } = onTerminal("echo ready; exec sleep 600");
  await once(terminal.output, "readable");
  terminal.close();
  expect(await exited).toEqual([null, "SIGHUP"]);
});

test("only the screen modes that a program has left set are undone, wherever its output is cut", () => {
  const output = Buffer.from("\x1b[?2004h$ vim\x1b[?2004l\x1b[?1049h\x1b[?1000;1006h\x1b[?25ltext\x1b[?12h");
  for (let cut = 0; cut <= output.length; cut++) {
    const modes = new ScreenModes();
    modes.follow(output.subarray(0, cut));
    modes.follow(output.subarray(cut));
    expect(modes.undo).toBe("\x1b[?25h\x1b[?1006l\x1b[?1000l\x1b[?1049l\x1b7\x1b[r\x1b8\x1b>\x1b[m");
    modes.follow(Buffer.from("\x1b[?1049;1000;1006l\x1b[?25h"));
    expect(modes.undo).toBe("");
  }
});
