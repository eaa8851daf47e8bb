import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished } from "vitest";
import { requireProgram } from "./programs.ts";
import { scratch } from "./scratch.ts";

const run = promisify(execFile);

/** A terminal in a tmux server of its own, which ends with the test. In it runs dash, which restores no settings. */
export async function openTmux(context, { cwd, env }) {
  const program = requireProgram(context, "tmux");
  const socket = join(scratch(), "tmux");
  const options = { cwd, env: { ...process.env, ...env, TMUX: "", PS1: "here$ ", LANG: "C.UTF-8" } };
  const tmux = async (...args) => (await run(program, ["-S", socket, "-f", "/dev/null", ...args], options)).stdout;
  await tmux("new-session", "-d", "-x", "100", "-y", "30", "exec env PS1='here$ ' dash");
  onTestFinished(() => tmux("kill-server"));
  const screen = async () => (await tmux("capture-pane", "-p", "-J")).replace(/ +$/gm, "").trimEnd();
  const press = (...keys) => tmux("send-keys", ...keys);
  return {
    screen,
    press,
    async enter(line) {
      await press("-l", "--", line);
      await press("Enter");
    },
    shows: (pattern) => expect.poll(screen).toMatch(pattern),
    resize: (rows, columns) => tmux("resize-window", "-y", String(rows), "-x", String(columns)),
    /** The value of one of tmux's formats, such as `alternate_on`. */
    ask: async (name) => (await tmux("display-message", "-p", `#{${name}}`)).trim(),
  };
}
