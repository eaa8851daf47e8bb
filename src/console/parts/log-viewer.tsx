import type { JSX } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { LogStream } from "../../protocol/container.ts";
import type { ContainerView } from "../../protocol/job-views.ts";
import { followTail } from "../data/log-tail.ts";
import { Card, Empty, Notice } from "./basics.tsx";

/** Only the end of a long log is shown. `heddle logs` has all of it. */
const TAIL_BYTES = 200_000;

function Log({ container, stream }: { container: ContainerView; stream: LogStream }): JSX.Element {
  const [text, setText] = useState("");
  const [error, setError] = useState<string>();
  const element = useRef<HTMLPreElement>(null);
  const isAtEnd = useRef(true);
  useEffect(() => {
    const hidden = new AbortController();
    const append = (more: string): void => setText((last) => (last + more).slice(-TAIL_BYTES));
    void followTail(container, stream, TAIL_BYTES, { text: append, trouble: setError }, hidden.signal);
    return () => hidden.abort();
  }, [container.job, container.id, stream]);
  useLayoutEffect(() => {
    if (isAtEnd.current) element.current?.scrollTo(0, element.current.scrollHeight);
  }, [text]);
  const noteScroll = (): void => {
    const { scrollHeight = 0, scrollTop = 0, clientHeight = 0 } = element.current ?? {};
    isAtEnd.current = scrollHeight - scrollTop - clientHeight < 20;
  };
  return (
    <>
      {error && <Notice tone="warn">{error}</Notice>}
      <pre ref={element} role="log" onScroll={noteScroll}>
        {text || <span class="quiet">no output</span>}
      </pre>
    </>
  );
}

export function LogViewer({ containers }: { containers: ContainerView[] }): JSX.Element {
  const [chosen, choose] = useState<string>();
  const [stream, setStream] = useState<LogStream>("stdout");
  const started = containers.filter(({ startedAt }) => startedAt !== undefined);
  const container = started.find(({ id }) => String(id) === chosen) ?? started[0];
  const choices = container && (
    <>
      <select aria-label="Task" value={container.id} onChange={({ currentTarget }) => choose(currentTarget.value)}>
        {started.map(({ id, group, task, node }) => (
          <option key={id} value={id}>
            {group} {task} on {node}
          </option>
        ))}
      </select>
      <select
        aria-label="Stream"
        value={stream}
        onChange={({ currentTarget }) => setStream(currentTarget.value as LogStream)}
      >
        <option>stdout</option>
        <option>stderr</option>
      </select>
    </>
  );
  return (
    <Card title="Output" aside={choices}>
      {container ? (
        <Log key={`${container.id} ${stream}`} container={container} stream={stream} />
      ) : (
        <Empty title="No output yet" />
      )}
    </Card>
  );
}
