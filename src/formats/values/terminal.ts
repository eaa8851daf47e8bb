import { z } from "zod";
import { LARGEST_TERMINAL_SIDE } from "../../model/terminal.ts";

const side = z.int().min(1).max(LARGEST_TERMINAL_SIDE);

export const terminalSizeSchema = z.object({ rows: side, columns: side });

/** They describe the submitter's terminal, and would mislead the programs on another: the first two override its size. */
export const TERMINAL_VARIABLES = ["LINES", "COLUMNS", "TMUX", "TMUX_PANE", "STY", "SSH_TTY", "GPG_TTY"];
