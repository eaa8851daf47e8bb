import { execFileSync, spawnSync } from "node:child_process";
import { describe, expect, test } from "vitest";
import { heddleHome } from "../support/heddle.ts";

/** What is typed before Tab, and what the line then reads. */
const CASES = [
  ["heddle subm", "heddle submit"],
  ["heddle run --time-l", "heddle run --time-limit"],
  ["heddle token cr", "heddle token create"],
  ["heddle token create ana --role adm", "heddle token create ana --role administrator"],
  ["heddle --url http://127.0.0.1:1 token rev", "heddle --url http://127.0.0.1:1 token revoke"],
  ["heddle run --name token --deta", "heddle run --name token --detach"],
  ["heddle completion fi", "heddle completion fish"],
  ["heddle submit trai", "heddle submit train.yaml"],
  ["heddle run -- python trai", "heddle run -- python train.yaml"],
  ["heddle run -- python --deta", "heddle run -- python --deta"],
];

/** Types each line and a Tab into an interactive shell on a terminal, then has the shell write the line to `lines`. */
const TYPIST = `
zmodload zsh/zpty
zpty shell "$1"
zpty -w shell "$2; echo SET''UP"
zpty -r shell seen '*SETUP*'
shift 2
for line in "$@"; do
  zpty -w shell "$line"$'\\t\\C-a'"echo >>lines "
done
zpty -w shell "echo DO''NE"
zpty -r shell seen '*DONE*'
zpty -d shell`;

function typed(heddle, shell, setup) {
  const lines = CASES.map(([line]) => line);
  execute(heddle, "zsh", "-fc", TYPIST, "typist", shell, setup, ...lines);
  return heddle.lines("lines");
}

function execute({ directory }, program, ...args) {
  const env = { PATH: process.env.PATH, HOME: directory, TERM: "xterm" };
  return execFileSync(program, args, { cwd: directory, env, encoding: "utf8", timeout: 50_000 });
}

async function withScript(shell, file) {
  const heddle = heddleHome();
  heddle.write("train.yaml", "");
  heddle.write(file, await heddle.succeed("completion", shell));
  return heddle;
}

const isMissing = (shell) => !process.env.CI && spawnSync(shell, ["--version"]).error !== undefined;
const completed = CASES.map(([, line]) => line);

describe.skipIf(isMissing("zsh"))("on a terminal (needs zsh, which also does the typing for bash)", () => {
  test("bash completes commands, flags, their choices and files", async () => {
    const heddle = await withScript("bash", "script");
    expect(typed(heddle, "bash --norc -i", 'eval "$(cat script)"')).toEqual(completed);
  });

  test("zsh does, with the script evaluated", async () => {
    const heddle = await withScript("zsh", "script");
    expect(typed(heddle, "zsh -fi", 'bindkey -e; eval "$(cat script)"')).toEqual(completed);
  });

  test("zsh does, with the script as a file on its fpath", async () => {
    const heddle = await withScript("zsh", "_heddle");
    const setup = "bindkey -e; fpath=($PWD $fpath); autoload -Uz compinit; compinit -u";
    expect(typed(heddle, "zsh -fi", setup)).toEqual(completed);
  });
});

test.skipIf(isMissing("fish"))("fish completes commands, flags, their choices and files (needs fish)", async () => {
  const heddle = await withScript("fish", "script");
  const script = "source script; for line in $argv; echo (complete -C $line); end";
  const offers = execute(heddle, "fish", "--no-config", "-c", script, ...CASES.map(([line]) => line)).split("\n");
  expect(CASES.map(([line], at) => (offers[at] ? line.replace(/\S+$/, offers[at]) : line))).toEqual(completed);
});
