import { HeddleError } from "../model/errors.ts";

/** What a long-running process has started, to be stopped in reverse order. */
export interface Lifetime {
  readonly stopping: boolean;
  /** The start has succeeded. */
  readonly ready: boolean;
  onStop(stop: () => unknown): void;
  /** Stops everything, and exits with this message. */
  fail(cause: string): void;
}

/** Runs `start`, then stays until SIGINT, SIGTERM, a failure, or the death of the `heddle up` that started it. */
export async function serve(start: (lifetime: Lifetime) => Promise<void>): Promise<never> {
  const stops: (() => unknown)[] = [];
  let failure: unknown;
  let wake = (): void => {};
  const ended = new Promise<void>((resolve) => {
    wake = resolve;
  });
  const end = (): void => {
    lifetime.stopping = true;
    wake();
  };
  const lifetime = {
    stopping: false,
    ready: false,
    onStop: (stop: () => unknown) => void stops.unshift(stop),
    fail(cause: string) {
      if (!lifetime.stopping) failure = new HeddleError("unavailable", cause);
      end();
    },
  };
  for (const event of ["SIGINT", "SIGTERM", "disconnect"]) process.on(event, end);
  if (process.send && !process.connected) end();
  try {
    await start(lifetime);
    lifetime.ready = true;
    await ended;
  } catch (error) {
    if (!lifetime.stopping) failure = error;
    end();
  }
  for (const stop of stops) await stop();
  if (failure) throw failure;
  process.exit(0);
}
