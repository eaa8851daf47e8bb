import type { Launch } from "../../protocol/container.ts";
import type { TaskHook } from "../hooks/task-hook.ts";
import { hostRuntime } from "./host-runtime.ts";
import type { TaskRuntime } from "./task-runtime.ts";

/** An agent's task runtimes. The host's takes what no other accepts. */
export class RuntimeRegistry {
  private readonly runtimes: TaskRuntime[];

  constructor(others: readonly TaskRuntime[]) {
    this.runtimes = [...others, hostRuntime];
  }

  pick(launch: Launch): TaskRuntime {
    return this.runtimes.find((runtime) => runtime.accepts(launch)) ?? hostRuntime;
  }

  /** By the name in a record. Records from before there were runtimes have none. */
  named(name = hostRuntime.name): TaskRuntime | undefined {
    return this.runtimes.find((runtime) => runtime.name === name);
  }

  /** The runtimes that prepare something, each as a hook, so that it is ordered, recorded and recovered like any other. */
  hooks(): TaskHook[] {
    return this.runtimes
      .filter(({ prepare }) => prepare)
      .map((runtime) => ({
        name: runtime.name,
        appliesTo: (launch) => this.pick(launch) === runtime,
        prepare: async (task, context) => runtime.prepare?.(task, context),
        recover: (task) => runtime.recover?.(task),
        complete: async (task) => runtime.destroy?.(task),
      }));
  }
}
