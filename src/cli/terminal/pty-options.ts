import { basename } from "node:path";
import { isatty } from "node:tty";
import type { Command } from "commander";
import { note } from "../../deploy/io/notes.ts";
import type { JobFile } from "../../formats/job-file/job-file.ts";
import { conflictWithTerminal } from "../../formats/job-file/terminal-conflicts.ts";
import { parseLimitMs } from "../../formats/values/duration.ts";
import { checkedBy } from "../parsing/job-flags.ts";

/** Programs that, given no script, wait for someone to type. */
const INTERACTIVE = /^((r?ba|da|a|z|m?k|t?c|fi)?sh|i?python[\d.]*|node|julia|R|irb)$/;
const STAYS_INTERACTIVE = /^(-[il]+|--(login|interactive|norc|noprofile))$/;

export interface PtyFlags {
  pty?: true;
  ptyTimeout?: string;
}

interface OtherFlags {
  stdin: boolean;
  label?: boolean;
  detach?: boolean;
  json?: boolean;
}

export function withPtyFlags(command: Command): Command {
  return command
    .option("--pty", "give the task a terminal, and join it to yours")
    .option(
      "--pty-timeout <duration>",
      "stop such a task when this command has been gone that long (default: 1m)",
      checkedBy(parseLimitMs),
    );
}

/** Ends the command with a usage error if a flag cannot go with `--pty`, or needs it. */
export function checkPtyFlags(self: Command, flags: PtyFlags & OtherFlags, job: JobFile): void {
  const refuse = (flag: string, cause: string): never => self.error(`error: --pty cannot go with ${flag}: ${cause}`);
  if (!flags.pty) {
    if (flags.ptyTimeout !== undefined) self.error("error: --pty-timeout is for a job with a terminal; add --pty");
    return;
  }
  if (flags.detach) refuse("--detach", "a terminal needs this command; heddle exec --pty gives one in a running job");
  if (flags.json) refuse("--json", "the terminal has standard output");
  if (flags.label) refuse("--label", "a terminal's output is not made of lines");
  if (!flags.stdin) refuse("--no-stdin", "the terminal reads standard input");
  const conflict = conflictWithTerminal(job);
  if (conflict) refuse(`--${conflict.field}`, conflict.cause);
}

/** Without a terminal such a program finds its input empty, and succeeds at once. */
export function hintAtPty(command: string[], { input }: JobFile): void {
  if (!waitsForKeys(command) || input !== undefined) return;
  note(`${command[0]} gets no input from your terminal; to work in it, use heddle run --pty -- ${command[0]}`);
}

/** Whether someone at a terminal means to type into this command. */
export function waitsForKeys([program = "", ...args]: string[]): boolean {
  return INTERACTIVE.test(basename(program)) && args.every((word) => STAYS_INTERACTIVE.test(word)) && isatty(0);
}
