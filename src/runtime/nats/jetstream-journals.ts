import { type JetStreamClient, type JetStreamManager, type NatsConnection, NatsError } from "nats";
import { decodeToken, encodeToken } from "../../model/ids.ts";
import type { JournalRecord, Journals } from "../ports.ts";
import type { NatsSettings } from "./connection.ts";
import { apiCode, ensureStream, NO_MESSAGE_FOUND, readBatch } from "./streams.ts";

const WRONG_LAST_SEQUENCE = 10071;
/** Up to this many records are asked for one by one, all at once. For more, a consumer is worth its making. */
const READS_IN_FLIGHT = 32;
const TIMEOUT_MS = 3000;
/** For a while after a server has died, making a consumer may go unanswered, and that is just when shards move. */
const CONSUMER_TIMEOUT_MS = 1000;
const CONSUMER_REST_MS = 10_000;

/** A stream for each journal, fenced by its last sequence, the one check that holds on replicated NATS 2.9 too. */
export class JetStreamJournals implements Journals {
  private readonly client: JetStreamClient;
  private readonly manager: Promise<JetStreamManager>;
  private readonly impatientManager: Promise<JetStreamManager>;
  private readonly cluster: string;
  private readonly replicas: number;
  private readonly streams = new Map<string, Promise<string>>();
  private consumerFailedAt = Number.NEGATIVE_INFINITY;

  constructor(connection: NatsConnection, { cluster, replicas }: NatsSettings) {
    this.client = connection.jetstream({ timeout: TIMEOUT_MS });
    this.manager = connection.jetstreamManager({ timeout: TIMEOUT_MS, checkAPI: false });
    this.impatientManager = connection.jetstreamManager({ timeout: CONSUMER_TIMEOUT_MS, checkAPI: false });
    this.cluster = encodeToken(cluster);
    this.replicas = replicas;
  }

  async last(name: string): Promise<number> {
    return (await this.bounds(name)).last;
  }

  async append(name: string, bytes: Uint8Array, expectedLast?: number): Promise<number | undefined> {
    await this.stream(name);
    // Older servers take an expected sequence of 0 for none, but honour it for the subject.
    const expect = expectedLast === 0 ? { lastSubjectSequence: 0 } : { lastSequence: expectedLast };
    try {
      const { seq } = await this.client.publish(this.subject(name), bytes, { expect });
      return expectedLast === undefined || seq === expectedLast + 1 ? seq : undefined;
    } catch (error) {
      if (apiCode(error) === WRONG_LAST_SEQUENCE) return undefined;
      throw this.explained(name, error);
    }
  }

  async read(name: string, from: number, limit: number): Promise<JournalRecord[]> {
    const { first, last } = await this.bounds(name);
    const begin = Math.max(from, first, 1);
    if (Math.min(limit, last - begin + 1) > READS_IN_FLIGHT) {
      const records = await this.consecutiveRecords(name, begin, limit);
      if (records.length > 0) return records;
    }
    const count = Math.min(limit, READS_IN_FLIGHT);
    for (let start = begin; start <= last; start += count) {
      const sequences = Array.from({ length: Math.min(count, last - start + 1) }, (_, at) => start + at);
      const found = await Promise.all(sequences.map((sequence) => this.record(name, sequence)));
      const records = found.filter((record) => record !== undefined);
      if (records.length > 0) return records;
    }
    return [];
  }

  async trim(name: string, before: number): Promise<void> {
    // The server reads a sequence of 0 or 1 as "everything".
    if (before > 1) await (await this.manager).streams.purge(await this.stream(name), { seq: before });
  }

  /** The journals that hold a record. */
  async names(): Promise<string[]> {
    const prefix = this.subject("");
    const names: string[] = [];
    for await (const { config, state } of (await this.manager).streams.list(`${prefix}*`)) {
      if (state.last_seq > 0) names.push(decodeToken(config.subjects[0]?.slice(prefix.length) ?? ""));
    }
    return names;
  }

  async drop(name: string): Promise<void> {
    await (await this.manager).streams.delete(await this.stream(name));
    this.streams.delete(name);
  }

  /**
   * A consumer may be placed on a replica that lags or has just died. So a batch counts only up to its first gap, and
   * whether a record is really missing is left to the stream's leader, which answers for single records.
   */
  private async consecutiveRecords(name: string, from: number, limit: number): Promise<JournalRecord[]> {
    if (performance.now() - this.consumerFailedAt < CONSUMER_REST_MS) return [];
    try {
      const messages = await readBatch(await this.impatientManager, await this.stream(name), { from, limit });
      return messages
        .filter(({ seq }, at) => seq === from + at)
        .map(({ seq, data }) => ({ sequence: seq, bytes: data }));
    } catch {
      this.consumerFailedAt = performance.now();
      return [];
    }
  }

  private async record(name: string, sequence: number): Promise<JournalRecord | undefined> {
    try {
      const { data } = await (await this.manager).streams.getMessage(await this.stream(name), { seq: sequence });
      return { sequence, bytes: data };
    } catch (error) {
      if (apiCode(error) === NO_MESSAGE_FOUND) return undefined;
      throw error;
    }
  }

  private async bounds(name: string): Promise<{ first: number; last: number }> {
    try {
      const { state } = await (await this.manager).streams.info(await this.stream(name));
      return { first: state.first_seq, last: state.last_seq };
    } catch (error) {
      throw this.explained(name, error);
    }
  }

  private explained(name: string, error: unknown): unknown {
    // A stream that was made on a full disk is gone after the server's restart, so the next call looks again.
    this.streams.delete(name);
    if (error instanceof NatsError && !error.api_error) {
      error.message = `JetStream does not answer (${error.code}); it may be electing a leader, or its disk may be full`;
    }
    return error;
  }

  private subject(name: string): string {
    return `heddle.${this.cluster}.journal.${encodeToken(name)}`;
  }

  private stream(name: string): Promise<string> {
    let stream = this.streams.get(name);
    if (!stream) {
      stream = this.ensureStream(name);
      this.streams.set(name, stream);
      stream.catch(() => this.streams.delete(name));
    }
    return stream;
  }

  private async ensureStream(name: string): Promise<string> {
    const stream = `heddle_${this.cluster}_${encodeToken(name)}`;
    await ensureStream(await this.manager, {
      name: stream,
      subjects: [this.subject(name)],
      num_replicas: this.replicas,
    });
    return stream;
  }
}
