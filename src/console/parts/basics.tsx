import type { ComponentChildren, JSX } from "preact";
import { useEffect } from "preact/hooks";
import type { Action, Loaded } from "../data/live.ts";

export type Tone = "good" | "warn" | "bad" | "accent" | "quiet";

const TONES: Record<string, Tone> = {
  running: "accent",
  active: "accent",
  pending: "warn",
  silent: "warn",
  draining: "warn",
  drained: "warn",
  succeeded: "good",
  ready: "good",
  failed: "bad",
  lost: "bad",
  unhealthy: "bad",
};

export function toneOf(state: string): Tone {
  return TONES[state] ?? "quiet";
}

export function Badge({ state }: { state: string }): JSX.Element {
  return <span class={`badge tone-${toneOf(state)}`}>{state}</span>;
}

export function Heading({ title, children }: { title: string; children?: ComponentChildren }): JSX.Element {
  useEffect(() => {
    document.title = `${title} · Heddle`;
  }, [title]);
  return (
    <div class="row spread">
      <h1>{title}</h1>
      <div class="row">{children}</div>
    </div>
  );
}

export function Card({
  title,
  aside,
  children,
}: {
  title?: string;
  aside?: ComponentChildren;
  children: ComponentChildren;
}): JSX.Element {
  return (
    <section class="card" aria-label={title}>
      {title && (
        <div class="row spread">
          <h2>{title}</h2>
          <div class="row quiet small">{aside}</div>
        </div>
      )}
      {children}
    </section>
  );
}

export function Notice({ tone, children }: { tone: Tone; children: ComponentChildren }): JSX.Element {
  return (
    <div class={`notice tone-${tone}`} role={tone === "bad" ? "alert" : "status"}>
      {children}
    </div>
  );
}

export function Empty({ title, children }: { title: string; children?: ComponentChildren }): JSX.Element {
  return (
    <div class="empty">
      <strong>{title}</strong>
      <p>{children}</p>
    </div>
  );
}

export function Loading(): JSX.Element {
  return <div class="loading" role="status" aria-label="Loading" />;
}

/** Shows data that has come, even if a later try failed; else the error; else that it is on its way. */
export function Await<T>({
  loaded,
  children,
}: {
  loaded: Loaded<T>;
  children: (data: T) => ComponentChildren;
}): JSX.Element {
  if (loaded.data !== undefined) return <>{children(loaded.data)}</>;
  if (loaded.error === undefined) return <Loading />;
  return (
    <Notice tone="bad">
      <div class="row spread">
        {loaded.error}
        <button type="button" onClick={loaded.reload}>
          Try again
        </button>
      </div>
    </Notice>
  );
}

export function Table({ titles, children }: { titles: string[]; children: ComponentChildren }): JSX.Element {
  return (
    <div class="scroll">
      <table>
        <thead>
          <tr>
            {titles.map((title) => (
              <th key={title}>{title}</th>
            ))}
          </tr>
        </thead>
        <tbody>{children}</tbody>
      </table>
    </div>
  );
}

export function Facts({ facts }: { facts: Record<string, ComponentChildren> }): JSX.Element {
  const shown = Object.entries(facts).filter(([, value]) => value !== undefined && value !== "");
  return <dl>{shown.flatMap(([name, value]) => [<dt key={`${name}:`}>{name}</dt>, <dd key={name}>{value}</dd>])}</dl>;
}

interface FormProps {
  action: Action;
  submit(fields: Record<string, string>): Promise<unknown>;
  layout?: string;
  children: ComponentChildren;
}

export function Form({ action, submit, layout = "row ends", children }: FormProps): JSX.Element {
  const onSubmit = (event: SubmitEvent): void => {
    event.preventDefault();
    const fields = [...new FormData(event.target as HTMLFormElement)].map(([name, value]) => [
      name,
      String(value).trim(),
    ]);
    if (!action.busy) action.run(() => submit(Object.fromEntries(fields)));
  };
  return (
    <form class={layout} onSubmit={onSubmit}>
      {children}
    </form>
  );
}

export function Failure({ action }: { action: Action }): JSX.Element | null {
  return action.error === undefined ? null : <Notice tone="bad">{action.error}</Notice>;
}

export function Legend({ keys }: { keys: Record<string, string> }): JSX.Element {
  const key = ([style, label]: [string, string]): JSX.Element => (
    <span key={label}>
      <i class={`key ${style}`} />
      {label}
    </span>
  );
  return <div class="row quiet small">{Object.entries(keys).map(key)}</div>;
}
