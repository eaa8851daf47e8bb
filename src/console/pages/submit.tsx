import type { JSX } from "preact";
import { api } from "../data/api.ts";
import { useAction, useApi } from "../data/live.ts";
import { Card, Failure, Form, Heading } from "../parts/basics.tsx";
import { go, href } from "../parts/router.ts";

async function submit({ count, ...fields }: Record<string, string>): Promise<void> {
  const given = Object.entries(fields).filter(([, value]) => value !== "");
  const { id } = await api("POST /v1/jobs", { body: { ...Object.fromEntries(given), count: Number(count || 1) } });
  go(href("jobs", id));
}

export function SubmitPage(): JSX.Element {
  const action = useAction();
  const leaves = useApi("GET /v1/queues", {}, 0).data?.queues.filter(({ leaf }) => leaf);
  return (
    <>
      <Heading title="Submit a job" />
      <Card>
        <Form action={action} submit={submit} layout="stack">
          <label>
            Command, run by /bin/sh
            <textarea name="command" rows={4} placeholder="echo task $HEDDLE_TASK_INDEX" spellcheck={false} required />
          </label>
          <div class="columns">
            <label>
              Name
              <input name="name" placeholder="the program's" />
            </label>
            <label>
              Queue
              <input name="queue" list="queues" placeholder="by the cluster's rules" />
            </label>
            <label>
              Tasks
              <input name="count" type="number" min={1} defaultValue={1} />
            </label>
            <label>
              Resources for each task
              <input name="resources" placeholder="memory=1Gi,vcores=1" />
            </label>
            <label>
              Time limit
              <input name="timeLimit" placeholder="none, or as in 2h" />
            </label>
          </div>
          <datalist id="queues">
            {leaves?.map(({ path }) => (
              <option key={path} value={path} />
            ))}
          </datalist>
          <Failure action={action} />
          <div>
            <button type="submit" class="primary" disabled={action.busy}>
              Submit
            </button>
          </div>
        </Form>
      </Card>
    </>
  );
}
