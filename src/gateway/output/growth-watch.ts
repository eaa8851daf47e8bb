import { setTimeout as delay } from "node:timers/promises";
import { HeddleError } from "../../model/errors.ts";
import type { ContainerView } from "../../protocol/jobs.ts";
import type { LogOffsets } from "../../protocol/task-io.ts";
import type { StreamToAgent } from "../../runtime/streams/stream-dialer.ts";
import type { AgentStreams } from "../streams/agent-streams.ts";

const AGAIN_MS = 500;

/** Waits for a running container to write, however often its agent restarts. */
export class GrowthWatch {
  private readonly agents: AgentStreams;
  private readonly container: ContainerView;
  private stream: StreamToAgent<"logs.watch"> | undefined;
  private isClosed = false;

  constructor(agents: AgentStreams, container: ContainerView) {
    this.agents = agents;
    this.container = container;
  }

  /**
   * Resolves with the logs' sizes once one is beyond its offset. An agent that is older than streams cannot say, so it
   * then resolves after a moment without them, as it does after `close`.
   */
  async beyond({ stdout, stderr }: LogOffsets): Promise<LogOffsets | undefined> {
    const { node, job, id } = this.container;
    while (!this.isClosed) {
      let isRefused = false;
      try {
        this.stream ??= await this.agents.open(node, "logs.watch", { job, container: id });
        if (this.isClosed) this.stream.close();
        await this.stream.send({ kind: "await", stdout, stderr });
        const sizes = await this.stream.receive();
        if (sizes) return sizes;
      } catch (error) {
        isRefused = !(error instanceof HeddleError && error.code === "unavailable");
      }
      this.stream = undefined;
      if (!this.isClosed) await delay(AGAIN_MS, undefined, { ref: false });
      if (isRefused) break;
    }
    return undefined;
  }

  close(): void {
    this.isClosed = true;
    this.stream?.close();
  }
}
