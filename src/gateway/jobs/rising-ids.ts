import { HeddleError } from "../../model/errors.ts";
import type { JobId } from "../../model/ids.ts";
import type { ShardName } from "../../protocol/layout.ts";
import type { Caller } from "../../runtime/calls/caller.ts";

/**
 * Makes the ids that one gateway hands out rise. Each job shard counts by itself, and a submission's key decides its
 * shard, so the gateway sends along the highest id that it has seen, and the shard skips to its first one above that.
 * A gateway that has just started asks the shards once where they stand.
 */
export class RisingIds {
  private readonly caller: Caller;
  private readonly unheard: Set<ShardName>;
  private highest: JobId = 0;
  private firstSurvey: Promise<unknown> | undefined;
  private readonly questions = new Map<ShardName, Promise<void>>();

  constructor(caller: Caller, shards: ShardName[]) {
    this.caller = caller;
    this.unheard = new Set(shards);
  }

  /** `take` gets an id from that shard. */
  async next(shard: ShardName, take: (above: JobId) => Promise<{ id: JobId }>): Promise<JobId> {
    if (this.unheard.size > 0) await this.survey(shard);
    const { id } = await take(this.highest);
    this.highest = Math.max(this.highest, id);
    return id;
  }

  /** Another shard that is down delays only the first submissions. Later ones go on asking it, without waiting. */
  private async survey(needed: ShardName): Promise<void> {
    const answers = new Map(Array.from(this.unheard, (shard) => [shard, this.ask(shard)]));
    const all = Promise.allSettled(answers.values());
    this.firstSurvey ??= all;
    await Promise.all([this.firstSurvey, answers.get(needed)]);
  }

  private ask(shard: ShardName): Promise<void> {
    const question = this.questions.get(shard) ?? this.learn(shard).finally(() => this.questions.delete(shard));
    this.questions.set(shard, question);
    return question;
  }

  private async learn(shard: ShardName): Promise<void> {
    try {
      const { id } = await this.caller.ask(shard, "jobs.highestId", {});
      this.highest = Math.max(this.highest, id);
    } catch (error) {
      // A manager of release 0.1 refuses the question, and takes submissions all the same.
      if (!(error instanceof HeddleError) || error.code !== "invalid") throw error;
    }
    this.unheard.delete(shard);
  }
}
