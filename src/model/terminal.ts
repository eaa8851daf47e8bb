/** In characters. */
export interface TerminalSize {
  rows: number;
  columns: number;
}

/** The kernel keeps each of the two in 16 bits. */
export const LARGEST_TERMINAL_SIDE = 65_535;
export const DEFAULT_TERMINAL_TIMEOUT_MS = 60_000;

/** They describe the submitter's terminal, and would mislead the programs on another: the first two override its size. */
export const TERMINAL_VARIABLES = ["LINES", "COLUMNS", "TMUX", "TMUX_PANE", "STY", "SSH_TTY", "GPG_TTY"];

/** A task's pseudo-terminal, which is its standard input, output and error. The size is the one that it starts with. */
export interface TerminalSpec extends TerminalSize {
  /** The task is stopped when no client has been attached for this long. */
  timeoutMs: number;
}
