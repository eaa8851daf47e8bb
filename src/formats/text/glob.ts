// A shell's pattern, matched by hand: a regular expression made from a user's pattern can take exponential time. On a
// mismatch the search goes back only to the latest `*`, so it takes at most the text's length times the pattern's.

const ANY_TEXT = "*";

type Part = typeof ANY_TEXT | ((character: string) => boolean);

/** `*` is any text, `?` any one character, `[a-f]` and `[!a-f]` one of a set, and `\` takes the next one literally. */
export function globMatcher(pattern: string): (text: string) => boolean {
  const parts = (pattern.match(/\\.|\[[!^]?.[^\]]*\]|./gsu) ?? []).map(partOf);
  return (text) => matches(parts, [...text]);
}

function partOf(written: string): Part {
  if (written === "*") return ANY_TEXT;
  if (written === "?") return () => true;
  if (written.length > 1 && written.startsWith("[")) return setOf(written.slice(1, -1));
  const literal = written.length > 1 && written.startsWith("\\") ? written.slice(1) : written;
  return (character) => character === literal;
}

function setOf(written: string): Part {
  const isNegated = /^[!^]./su.test(written);
  const members = written.slice(isNegated ? 1 : 0).matchAll(/(.)(?:-(.))?/gsu);
  const spans = Array.from(members, ([, first = "", last = first]) => ({ first, last }));
  return (character) => spans.some(({ first, last }) => first <= character && character <= last) !== isNegated;
}

function matches(parts: Part[], characters: string[]): boolean {
  let next = 0;
  let afterStar: { part: number; character: number } | undefined;
  for (let at = 0; at < characters.length; ) {
    const part = parts[next];
    if (part === ANY_TEXT) afterStar = { part: ++next, character: at };
    else if (part?.(characters[at] ?? "")) {
      next++;
      at++;
    } else if (afterStar) {
      next = afterStar.part;
      at = ++afterStar.character;
    } else return false;
  }
  return parts.slice(next).every((part) => part === ANY_TEXT);
}
