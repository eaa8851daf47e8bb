import type { JSX } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { HeddleError, messageOf } from "../../model/errors.ts";
import type { ContainerView } from "../../protocol/job-views.ts";
import { request } from "../data/api.ts";
import { Card, Empty, Notice } from "./basics.tsx";

const POLL_MS = 1000;
/** Only the end of a long log is shown. `heddle logs` has all of it. */
const TAIL_BYTES = 200_000;

function Log({ container, stream }: { container: ContainerView; stream: string }): JSX.Element {
  const hasEnded = container.end !== undefined;
  const [{ text, error }, setLog] = useState<{ text: string; error?: string }>({ text: "" });
  const element = useRef<HTMLPreElement>(null);
  const state = useRef({ hasEnded, isAtEnd: true });
  state.current.hasEnded = hasEnded;
  useEffect(() => {
    const params = { id: container.job, container: container.id, stream };
    const decoder = new TextDecoder();
    let offset = 0;
    let timer: number | undefined;
    let isShown = true;
    const read = async (): Promise<void> => {
      let isLast = state.current.hasEnded;
      let behind = 0;
      try {
        const response = await request("GET /v1/jobs/:id/containers/:container/logs/:stream", {
          params,
          query: { offset },
        });
        const bytes = await response.arrayBuffer();
        offset += bytes.byteLength;
        behind = bytes.byteLength === 0 ? 0 : Number(response.headers.get("heddle-log-size")) - offset;
        offset += Math.max(0, behind - TAIL_BYTES);
        const more = behind > TAIL_BYTES ? "" : decoder.decode(bytes, { stream: true });
        setLog((last) => ({ text: (last.text + more).slice(-TAIL_BYTES) }));
      } catch (failure) {
        isLast ||= failure instanceof HeddleError && failure.code === "forbidden";
        setLog((last) => ({ ...last, error: messageOf(failure) }));
      }
      if (isShown && (behind > 0 || !isLast)) timer = window.setTimeout(read, behind > 0 ? 0 : POLL_MS);
    };
    read();
    return () => {
      isShown = false;
      clearTimeout(timer);
    };
  }, [container.job, container.id, stream]);
  useLayoutEffect(() => {
    if (state.current.isAtEnd) element.current?.scrollTo(0, element.current.scrollHeight);
  }, [text]);
  const noteScroll = (): void => {
    const { scrollHeight = 0, scrollTop = 0, clientHeight = 0 } = element.current ?? {};
    state.current.isAtEnd = scrollHeight - scrollTop - clientHeight < 20;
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
  const [stream, setStream] = useState("stdout");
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
      <select aria-label="Stream" value={stream} onChange={({ currentTarget }) => setStream(currentTarget.value)}>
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
