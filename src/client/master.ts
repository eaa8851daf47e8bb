import type { AllocateBody, Registration, WrittenAsk, WrittenLaunch } from "../api/masters.ts";
import { HeddleError } from "../model/errors.ts";
import type { ContainerId, JobId } from "../model/ids.ts";
import type { ContainerView } from "../protocol/jobs.ts";
import { MASTER_KEY_HEADER, type MasterNews, type MasterOutcome } from "../protocol/masters.ts";
import type { Transport } from "./transport.ts";

const LONG_POLL_MS = 10_000;

export interface MasterOptions extends Omit<Registration, "attempt"> {
  /** For an outside program. A master that Heddle has launched knows its job from its environment. */
  job?: JobId;
}

type Changes = Omit<AllocateBody, "attempt" | "heard" | "serial" | "waitMs">;

/** A job's master. It must call `next` again and again, or it is taken for dead. */
export class Master {
  readonly job: JobId;
  /** From 1. */
  attempt: number | undefined;
  /** What an earlier attempt left running. */
  inherited: ContainerView[] = [];
  private readonly transport: Transport;
  private readonly key: string;
  private heard = 0;
  private serial = 0;
  private changes: Promise<unknown> = Promise.resolve();

  private constructor(transport: Transport, job: JobId, key: string, attempt?: number) {
    this.transport = transport;
    this.job = job;
    this.key = key;
    this.attempt = attempt;
  }

  static async register(transport: Transport, { job, ...address }: MasterOptions): Promise<Master> {
    const { HEDDLE_JOB_ID, HEDDLE_MASTER_KEY, HEDDLE_ATTEMPT } = process.env;
    let master: Master;
    if (job !== undefined) {
      const { key } = await transport.call("POST /v1/jobs/:id/master/key", { params: { id: job } });
      master = new Master(transport, job, key);
    } else if (HEDDLE_MASTER_KEY) {
      master = new Master(transport, Number(HEDDLE_JOB_ID), HEDDLE_MASTER_KEY, Number(HEDDLE_ATTEMPT));
    } else throw new HeddleError("invalid", "this is not a master's container; use heddle run --master, or name a job");
    const { attempt, containers } = await transport.call("POST /v1/jobs/:id/master/register", master.request(address));
    master.attempt = attempt;
    master.inherited = containers;
    return master;
  }

  /** Waits for events, and returns each only once. Make one such call at a time. */
  async next(waitMs = LONG_POLL_MS): Promise<MasterNews> {
    // A change must arrive before a call that acknowledges later events, or it would be taken for a late copy.
    for (let awaited: unknown; awaited !== this.changes; ) {
      awaited = this.changes;
      await awaited;
    }
    const news = await this.allocate({ heard: this.heard, waitMs });
    this.heard = news.sequence;
    return news;
  }

  /** Sets how many more containers it wants under this key, beyond those that `next` has told of. */
  ask(...asks: WrittenAsk[]): Promise<void> {
    return this.change({ asks });
  }

  /** Stops them if they run. */
  release(...containers: ContainerId[]): Promise<void> {
    return this.change({ release: containers });
  }

  /** A `resized` event follows once the node has free capacity. */
  resize(container: ContainerId, resources: NonNullable<WrittenAsk["resources"]>): Promise<void> {
    return this.change({ resize: [{ container, resources }] });
  }

  /** Any of the above at once, and its blocklist and progress. */
  change(changes: Changes): Promise<void> {
    const body = { ...changes, heard: this.heard, serial: ++this.serial };
    const done = this.changes.then(async () => void (await this.allocate(body)));
    this.changes = done.catch(() => {});
    return done;
  }

  async launch(container: ContainerId, launch: Omit<WrittenLaunch, "attempt">): Promise<void> {
    const request = { ...this.request(launch), params: { id: this.job, container } };
    await this.transport.call("POST /v1/jobs/:id/master/containers/:container/launch", request);
  }

  async finish(status: MasterOutcome["status"] = "succeeded", diagnostics?: string): Promise<void> {
    await this.transport
      .call("POST /v1/jobs/:id/master/finish", this.request({ status, diagnostics }))
      .catch((error) => {
        // The repeat of a call that has ended the job.
        if (!(error instanceof HeddleError && error.code === "not-found")) throw error;
      });
  }

  private allocate(body: AllocateBody): Promise<MasterNews> {
    return this.transport.call("POST /v1/jobs/:id/master/allocate", this.request(body));
  }

  /** What every call of a master carries: its job, its key and its attempt. */
  private request<Body>(body: Body) {
    return {
      params: { id: this.job },
      headers: { [MASTER_KEY_HEADER]: this.key },
      body: { ...body, attempt: this.attempt },
    };
  }
}
