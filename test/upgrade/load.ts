import { join } from "node:path";
import { onTestFinished } from "vitest";
import { TOKEN } from "./cluster.ts";
import { RELEASE } from "./release.mjs";

export const { Client } = await import(join(RELEASE, "dist/src/client/index.js"));

const SMALL = { memory: "128Mi", vcores: 1 };
const RECORD = 'echo "$HEDDLE_JOB_ID/$HEDDLE_TASK_INDEX" >> starts; echo "task $HEDDLE_TASK_INDEX"';

/** Each kind of job, with how many tasks it has and how often each of them should start. */
const KINDS = [
  { file: {}, script: "", tasks: 1, starts: 1 },
  { file: { array: "0-5%3" }, script: "sleep 0.2", tasks: 6, starts: 1 },
  { file: { gang: true, count: 2 }, script: "sleep 0.3", tasks: 2, starts: 1 },
  { file: { count: 3, retries: 1, retryDelay: "500ms" }, script: '[ "$HEDDLE_ATTEMPT" = 2 ]', tasks: 3, starts: 2 },
];

/** The released client library submits one job after another through each gateway, until `stop`. */
export function startLoad(gateways, directory) {
  const finished = [];
  let isStopped = false;

  async function keepSubmitting(url) {
    const client = new Client({ url, token: TOKEN });
    await client.nodes();
    for (let turn = 0; !isStopped; turn++) {
      const kind = KINDS[turn % KINDS.length];
      const command = ["/bin/sh", "-c", `${RECORD}; ${kind.script}`];
      const id = await client.submit({ ...kind.file, directory, resources: SMALL, command });
      finished.push({ kind, job: await client.wait(id) });
    }
  }

  let failure = null;
  const clients = Promise.all(gateways.map((url) => keepSubmitting(url).catch((error) => (failure ??= error))));
  onTestFinished(() => {
    isStopped = true;
  });

  return {
    /** How many times each kind of job has been run, on average. */
    get rounds() {
      if (failure) throw failure;
      return finished.length / KINDS.length;
    },

    /** Returns the jobs, and the line that each start of a task should have written. */
    async stop() {
      isStopped = true;
      await clients;
      if (failure) throw failure;
      const starts = finished.flatMap(({ kind, job }) =>
        Array.from({ length: kind.tasks * kind.starts }, (_, at) => `${job.id}/${at % kind.tasks}`),
      );
      return { jobs: finished.map(({ job }) => job), starts };
    },
  };
}
