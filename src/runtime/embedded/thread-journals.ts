import type { MessagePort } from "node:worker_threads";
import { type Endpoint, expose, wrap } from "comlink";
import { messageOf } from "../../model/errors.ts";
import type { Journals } from "../ports.ts";

type Append = Parameters<Journals["append"]>;
/** A sequence, a refusal, or the cause of a failure. */
type Appended = number | undefined | string;

interface Served extends Omit<Journals, "append"> {
  appendAll(appends: Append[]): Promise<Appended[]>;
}

/** On the thread that holds the store. */
export function serveJournals(journals: Journals, port: MessagePort): void {
  const attempt = (append: Append): Promise<Appended> =>
    new Promise((resolve) => journals.append(...append).then(resolve, (error) => resolve(messageOf(error))));
  const served: Served = {
    last: (name) => journals.last(name),
    read: (name, from, limit) => journals.read(name, from, limit),
    trim: (name, before) => journals.trim(name, before),
    appendAll: (appends) => Promise.all(appends.map(attempt)),
  };
  expose(served, port as unknown as Endpoint);
}

/**
 * The journals of another thread. The store syncs one transaction at a time, so the appends of all of this thread's
 * shards gather behind the one in flight, and share the next.
 */
export class ThreadJournals implements Journals {
  private readonly remote: Served;
  private gathered: { append: Append; done(result: Appended): void }[] = [];
  private isBusy = false;

  constructor(port: MessagePort) {
    this.remote = wrap<Served>(port as unknown as Endpoint) as unknown as Served;
  }

  readonly last: Journals["last"] = (name) => this.remote.last(name);
  readonly read: Journals["read"] = (name, from, limit) => this.remote.read(name, from, limit);
  readonly trim: Journals["trim"] = (name, before) => this.remote.trim(name, before);

  append(name: string, bytes: Uint8Array, expectedLast?: number): Promise<number | undefined> {
    return new Promise((resolve, reject) => {
      const done = (result: Appended): void =>
        typeof result === "string" ? reject(new Error(result)) : resolve(result);
      // Posting a view would clone all of the buffer behind it.
      this.gathered.push({ append: [name, new Uint8Array(bytes), expectedLast], done });
      this.writeSoon();
    });
  }

  /** After the turns that are due, so that the shards of the last transaction can join the next. */
  private writeSoon(): void {
    if (this.isBusy || this.gathered.length === 0) return;
    this.isBusy = true;
    setImmediate(() => void this.write());
  }

  private async write(): Promise<void> {
    const group = this.gathered;
    this.gathered = [];
    const results = await this.remote.appendAll(group.map(({ append }) => append));
    for (const [at, { done }] of group.entries()) done(results[at]);
    this.isBusy = false;
    queueMicrotask(() => this.writeSoon());
  }
}
