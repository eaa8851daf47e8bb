import type { ContainerEnd } from "./container.ts";

/** As for a process that SIGTERM ended. */
export const CANCELLED_EXIT_CODE = 143;
/** As the `timeout` command has it. */
const TIME_LIMIT_EXIT_CODE = 124;
/** That of the kernel's kill, also where the agent had to stop it by itself. */
const MEMORY_EXIT_CODE = 137;

/** For a task that has failed. */
export function exitCodeOf({ reason, exitCode }: ContainerEnd): number {
  if (reason === "memory") return MEMORY_EXIT_CODE;
  return reason === "time-limit" ? TIME_LIMIT_EXIT_CODE : exitCode || 1;
}
