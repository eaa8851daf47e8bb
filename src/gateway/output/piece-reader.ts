import { HeddleError } from "../../model/errors.ts";
import type { NodeName } from "../../model/ids.ts";
import type { LogStream } from "../../protocol/container.ts";
import type { ContainerView } from "../../protocol/jobs.ts";
import { agentPeer } from "../../protocol/layout.ts";
import type { LogPiece } from "../../protocol/nodes.ts";
import type { Caller } from "../../runtime/calls/caller.ts";
import type { LogReader } from "../files/container-logs.ts";

const AGENT_FIRST_MS = 1000;
/** After so many failures in a row that each took this long, a node's other tasks are not asked for in that round. */
const SLOW_FAILURES = { count: 3, ms: 1000 };

/**
 * Gets the pieces of logs for one stream of output. An ended task's log is in two places. The cluster's copy is there
 * whatever has become of the node. But the agent answers far sooner, and gets many reads in one frame. So the copy is
 * read until the agent has shown that it lives, and no read waits for a node that is gone.
 */
export class PieceReader {
  private readonly caller: Caller;
  private readonly readLog: LogReader;
  private readonly isAnswering = new Map<NodeName, boolean>();
  private readonly slowFailures = new Map<NodeName, number>();

  constructor(caller: Caller, readLog: LogReader) {
    this.caller = caller;
    this.readLog = readLog;
  }

  startRound(): void {
    this.slowFailures.clear();
  }

  private isPassedOver(node: NodeName): boolean {
    return (this.slowFailures.get(node) ?? 0) >= SLOW_FAILURES.count;
  }

  async read(container: ContainerView, stream: LogStream, offset: number): Promise<LogPiece> {
    const { node, task, end } = container;
    if (this.isPassedOver(node)) {
      throw new HeddleError("not-found", `task ${task} was passed over, since others on ${node} could not be read`);
    }
    const startedAt = performance.now();
    try {
      const fromAgent = end && (await this.fromAgent(container, stream, offset));
      const piece = fromAgent ?? (await this.readLog(container, stream, offset));
      this.slowFailures.delete(node);
      return piece;
    } catch (error) {
      const isSlow = performance.now() - startedAt >= SLOW_FAILURES.ms;
      if (isSlow) this.slowFailures.set(node, (this.slowFailures.get(node) ?? 0) + 1);
      throw error;
    }
  }

  private async fromAgent(
    { job, id: container, node }: ContainerView,
    stream: LogStream,
    offset: number,
  ): Promise<LogPiece | undefined> {
    const [agent, options] = [agentPeer(node), { timeoutMs: AGENT_FIRST_MS }];
    if (!this.isAnswering.has(node)) {
      this.isAnswering.set(node, false);
      this.caller.ask(agent, "logs.list", { job, container }, options).then(
        () => this.isAnswering.set(node, true),
        () => {},
      );
    }
    if (!this.isAnswering.get(node)) return undefined;
    try {
      const piece = await this.caller.ask(agent, "logs.read", { job, container, stream, offset }, options);
      return piece.offset === offset && piece.bytes.length > 0 ? piece : undefined;
    } catch {
      this.isAnswering.set(node, false);
      return undefined;
    }
  }
}
