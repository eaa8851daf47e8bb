import { formatDuration } from "../../model/duration.ts";
import type { Stop, TimeLimit } from "../../protocol/container.ts";
import type { Cancel, Clock } from "../../runtime/ports.ts";

/** Warns a container, and has it killed at its limit. It needs no word from the cluster. */
export function enforceTimeLimit(
  clock: Clock,
  startedAt: number,
  { ms, warnMs, signal, target, graceMs = 0 }: TimeLimit,
  container: { signal(name: string): void; stop(stop: Stop): void },
): Cancel {
  const limitAt = startedAt + ms;
  const warnAt = limitAt - (warnMs < ms ? warnMs : ms / 2);
  let cancel: Cancel;
  const at = (time: number, action: () => void): void => {
    cancel = clock.after(Math.max(0, time - clock.now()), action);
  };
  const stop = (): void => {
    // Without a warning of the task's choice, the time before the kill is a grace on top of what it asked for.
    const message = `it reached its time limit of ${formatDuration(signal === undefined ? warnAt - startedAt : ms)}`;
    container.stop({ reason: "time-limit", graceMs: Math.max(0, limitAt + graceMs - clock.now()), message });
  };
  if (signal === undefined || (signal === "SIGTERM" && !target)) at(warnAt, stop);
  else if (warnAt < clock.now()) at(limitAt, stop);
  else {
    at(warnAt, () => {
      container.signal(signal);
      at(limitAt, stop);
    });
  }
  return () => cancel();
}
