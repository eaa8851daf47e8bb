import { refusal } from "../../../src/model/errors.ts";
import type { JobId } from "../../../src/model/ids.ts";
import { DIGEST_PATTERN } from "../../../src/model/image.ts";
import type { Handlers } from "../../../src/protocol/messages.ts";
import type { Application } from "../job/application.ts";

/**
 * Answers an agent that is about to get a job's image. A tag can move while a job runs, so the job keeps the first digest
 * that any agent offers, and tells it to all. Its credentials go this way and in no launch, so only a node that has one
 * of its containers gets them, and none writes them into a task's record.
 */
export function imageCalls(find: (id: JobId) => Application | undefined): Handlers<"job.image"> {
  return {
    "job.image": ({ job: id, container, node, reference, offer }, reply) => {
      const job = find(id);
      if (!job || job.containers.get(container)?.allocation.node !== node) {
        return reply(refusal("not-found", `job ${id} has no container ${container} on ${node}`));
      }
      const { groups, registryCredentials } = job.record.spec;
      if (!groups.some(({ image }) => image?.reference === reference)) {
        return reply(refusal("invalid", `job ${id} has no such image`));
      }
      const part = `image/${reference}`;
      if (offer !== undefined && !job.parts.get(part)) {
        if (typeof offer !== "string" || !DIGEST_PATTERN.test(offer)) {
          return reply(refusal("invalid", "what was offered is not a digest"));
        }
        job.parts.save(part, { digest: offer });
      }
      reply({ digest: job.parts.get<{ digest: string }>(part)?.digest, credentials: registryCredentials });
    },
  };
}
