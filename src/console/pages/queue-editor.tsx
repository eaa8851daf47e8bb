import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { QueueChanges } from "../../api/queues.ts";
import { api } from "../data/api.ts";
import { useAction, useApi } from "../data/live.ts";
import { Await, Card, Failure, Heading, Notice } from "../parts/basics.tsx";

function Editor({ applied }: { applied: string }): JSX.Element {
  const [text, setText] = useState(applied);
  const [verdict, setVerdict] = useState<QueueChanges & { text: string }>();
  const action = useAction();
  const put = async (dryRun: boolean): Promise<void> => {
    setVerdict(undefined);
    const { errors } = await api("POST /v1/queues/check", { body: { text } });
    if (errors.length > 0) throw new Error(errors.join("\n"));
    setVerdict({
      ...(await api("PUT /v1/queues", { query: { dryRun }, body: { text } })),
      text,
    });
  };
  const current = verdict?.text === text ? verdict : undefined;
  return (
    <Card>
      <textarea
        aria-label="Queue file"
        rows={22}
        spellcheck={false}
        value={text}
        onInput={({ currentTarget }) => setText(currentTarget.value)}
      />
      <div class="row">
        <button type="button" disabled={action.busy} onClick={() => action.run(() => put(true))}>
          Check and preview
        </button>
        <button
          type="button"
          class="primary"
          disabled={action.busy || !current || current.applied}
          onClick={() => action.run(() => put(false))}
        >
          Apply
        </button>
        <span class="quiet small">
          Heddle's YAML or a capacity-scheduler.xml. It can be applied once it has been previewed.
        </span>
      </div>
      <Failure action={action} />
      {current?.warnings.map((warning) => (
        <Notice key={warning} tone="warn">
          {warning}
        </Notice>
      ))}
      {current && (
        <Notice tone={current.applied ? "good" : "accent"}>
          {[
            current.applied ? "Applied." : current.changes.length > 0 ? "This would change:" : "Nothing would change.",
            ...current.changes,
          ].join("\n")}
        </Notice>
      )}
    </Card>
  );
}

export function QueueEditorPage(): JSX.Element {
  const loaded = useApi("GET /v1/queues/config", {}, 0);
  return (
    <>
      <Heading title="Queue file" />
      <Await loaded={loaded}>{({ text }) => <Editor applied={text} />}</Await>
    </>
  );
}
