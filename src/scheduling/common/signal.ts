/**
 * An event that one part of the scheduler's state announces and others listen to. The part that owns a field emits when
 * it changes that field, so no caller has to remember who else cares.
 */
export class Signal<T = void> {
  private readonly listeners: ((subject: T) => void)[] = [];

  listen(listener: (subject: T) => void): void {
    this.listeners.push(listener);
  }

  emit(subject: T): void {
    for (const listener of this.listeners) listener(subject);
  }
}

/** Whether a signal has been emitted since the flag's owner last cleared it. It starts out set. */
export class DirtyFlag {
  isSet = true;

  constructor(signal: { listen(listener: () => void): void }) {
    signal.listen(() => this.set());
  }

  set(): void {
    this.isSet = true;
  }

  clear(): void {
    this.isSet = false;
  }
}
