// What a task's hooks do between its `prepare` and its `complete`. Only those on its record take part.
import type { CompletedLaunch } from "../launch/node-environment.ts";
import type { HookRecord } from "./hook-sequence.ts";
import { preparedFor, type TaskHook, type TaskPlace } from "./task-hook.ts";

type Recorded = TaskPlace & HookRecord;

export function wrapLaunch(hooks: readonly TaskHook[], record: Recorded, launch: CompletedLaunch): CompletedLaunch {
  return begun(hooks, record).reduce((inner, hook) => hook.wrap?.(inner, preparedFor(hook, record)) ?? inner, launch);
}

export function recoverHooks(hooks: readonly TaskHook[], record: Recorded): void {
  for (const hook of begun(hooks, record)) hook.recover?.(preparedFor(hook, record));
}

function begun(hooks: readonly TaskHook[], record: Recorded): TaskHook[] {
  return record.hooks ? hooks.filter(({ name }) => record.hooks?.[name]) : [];
}
