import type { TaskRuntime } from "./task-runtime.ts";

/** Runs a program as it is, among the node's own files. */
export const hostRuntime: TaskRuntime = {
  name: "host",
  accepts: () => true,
  start: (launch) => launch,
  exec: (launch) => launch,
};
