import { useEffect, useState } from "preact/hooks";
import { withQuery } from "../data/api.ts";

export const BASE = "/console";

export interface Place {
  /** The path below the console, decoded. */
  parts: string[];
  query: Record<string, string>;
}

export function href(...parts: (string | number)[]): string {
  return [BASE, ...parts.map(encodeURIComponent)].join("/");
}

export function go(to: string, replace = false): void {
  history[replace ? "replaceState" : "pushState"](null, "", to);
  dispatchEvent(new PopStateEvent("popstate"));
}

/** Filters live in the URL, so that a view can be shared and survives a reload. */
export function setQuery(changes: Record<string, string | undefined>, replace = true): void {
  go(withQuery(location.pathname, { ...here().query, ...changes }), replace);
}

function here(): Place {
  const parts = location.pathname.slice(BASE.length).split("/").filter(Boolean).map(decodeURIComponent);
  return { parts, query: Object.fromEntries(new URLSearchParams(location.search)) };
}

function followLink(event: MouseEvent): void {
  const link = event.target instanceof Element ? event.target.closest("a") : null;
  const isPlainClick = event.button === 0 && !event.metaKey && !event.ctrlKey && !event.shiftKey && !event.altKey;
  if (!link || !isPlainClick || link.hash || link.origin !== location.origin || !link.pathname.startsWith(BASE)) return;
  event.preventDefault();
  go(link.pathname + link.search);
  scrollTo(0, 0);
  document.querySelector("main")?.focus({ preventScroll: true });
}

export function usePlace(): Place {
  const [place, setPlace] = useState(here);
  useEffect(() => {
    const update = (): void => setPlace(here());
    addEventListener("popstate", update);
    addEventListener("click", followLink);
    return () => {
      removeEventListener("popstate", update);
      removeEventListener("click", followLink);
    };
  }, []);
  return place;
}
