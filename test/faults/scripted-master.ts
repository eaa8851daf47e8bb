import { invariant, isRefusal, type Refusal } from "../../src/model/errors.ts";
import type { JobId } from "../../src/model/ids.ts";
import type { MasterCalls, MasterEvent } from "../../src/protocol/masters.ts";
import type { Request, Result } from "../../src/protocol/messages.ts";
import type { SimulatedCluster } from "../simulation/cluster.ts";
import { simulatedCommand } from "../simulation/machine.ts";
import { WORKERS } from "./masters.ts";

const RESOURCES = { memory: 1024, vcores: 1 };

/** An outside master that has some workers run to their end. It throws if an event is lost, repeated or unasked for. */
export class ScriptedMaster {
  private readonly cluster: SimulatedCluster;
  private readonly id: JobId;
  private readonly jobName: string;
  private heard = 0;
  private wanted = WORKERS;
  private finished = 0;

  constructor(cluster: SimulatedCluster, id: JobId, jobName: string) {
    this.cluster = cluster;
    this.id = id;
    this.jobName = jobName;
    this.call("master.register", { id }, () => this.poll());
  }

  private poll(): void {
    const { id, heard } = this;
    const asks = [{ key: "worker", count: this.wanted, resources: RESOURCES }];
    this.call("master.allocate", { id, heard, asks, waitMs: 20_000 }, ({ events }) => {
      for (const event of events) this.hear(event);
      if (this.finished < WORKERS) this.poll();
      else this.call("master.finish", { id, status: "succeeded" });
    });
  }

  private hear({ sequence, kind, container }: MasterEvent): void {
    const { id } = this;
    invariant(sequence === ++this.heard, `the master of job ${id} hears each event once`);
    if (kind === "ended" && container.end?.reason === "exited") this.finished++;
    else if (kind === "ended") this.wanted++;
    else if (kind === "granted") {
      invariant(this.wanted-- > 0, `the master of job ${id} gets only what it asks for`);
      const env = { JOB_NAME: this.jobName, HEDDLE_JOB_ID: String(id), HEDDLE_TASK_INDEX: String(container.task) };
      this.call("master.launch", { id, container: container.id, launch: { command: simulatedCommand(3000), env } });
    }
  }

  /** Again for as long as the cluster is unavailable. Any other refusal means that the job or container is gone. */
  private call<M extends keyof MasterCalls>(method: M, request: Request<M>, done?: (result: Result<M>) => void): void {
    const { caller, layout, clock } = this.cluster;
    const answered = (answer: Result<M> | Refusal): void => {
      if (!isRefusal(answer)) done?.(answer);
      else if (answer.refused === "unavailable") clock.after(200, () => this.call(method, request, done));
    };
    caller.call(layout.jobShard(this.id), method, request, answered);
  }
}
