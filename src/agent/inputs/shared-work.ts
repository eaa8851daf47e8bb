/** Work ended for a reason that lies with the task that did it, so it says nothing about the input. */
export class Interrupted extends Error {}

/**
 * Work that several tasks need. The first one does it, at its own cost, and the others wait for its result or its
 * error. If it is interrupted, as by a cancel, one of the others starts again.
 */
export class SharedWork<T> {
  private readonly running = new Map<string, Promise<T>>();

  /** `work` must itself end when `signal` aborts. */
  async run(key: string, work: () => Promise<T>, signal: AbortSignal): Promise<T> {
    for (let other = this.running.get(key); other; other = this.running.get(key)) {
      try {
        return await untilAborted(other, signal);
      } catch (error) {
        if (!(error instanceof Interrupted)) throw error;
      }
    }
    signal.throwIfAborted();
    const own = work().finally(() => this.running.delete(key));
    this.running.set(key, own);
    return own;
  }
}

function untilAborted<T>(promise: Promise<T>, signal: AbortSignal): Promise<T> {
  signal.throwIfAborted();
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    signal.addEventListener("abort", abort);
    promise.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}
