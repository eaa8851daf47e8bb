import { type Document, isScalar, type Scalar, visit } from "yaml";

/** Something in a file that YAML reads otherwise than its author meant, and where it stands. */
export interface Mistake {
  offset: number;
  cause: string;
}

/** Characters that look like a space, or like nothing, and that YAML takes for letters. Web pages are full of them. */
const FALSE_SPACE = "[\\u00a0\\u1680\\u2000-\\u200d\\u202f\\u205f\\u2060\\u3000]";
const ANYWHERE = new RegExp(FALSE_SPACE);
/** As indentation, or in place of the space after a list's dash. */
const LEADING = new RegExp(`(?<=^-?)${FALSE_SPACE}`);
const TRAILING = new RegExp(`${FALSE_SPACE}$`);
const AFTER_COLON = new RegExp(`(?<=:)${FALSE_SPACE}`);

const JSON_COMMENT = String.raw`\/\/.*|\/\*[^]*?\*\/`;
const STARTS_AS_JSON = /^\s*(?:\/[/*]|\{\s*(?:"|\/[/*]))/;
const STRING_OR_COMMENT = new RegExp(String.raw`"(?:[^"\\]|\\.)*"|'[^']*'|#.*|(?<![:\w])(${JSON_COMMENT})`, "g");

/**
 * The parser's own message for these mistakes names neither, and some of them it accepts with another meaning. `text`
 * is what `document` was parsed from.
 */
export function findMistake(text: string, document: Document): Mistake | undefined {
  return findCodeFence(text) ?? findJsonComment(text) ?? findFalseSpace(text, document);
}

/** Copied along from a web page. YAML reserves the backtick, so no valid file starts with one. */
function findCodeFence(text: string): Mistake | undefined {
  if (!/^\s*```/.test(text)) return undefined;
  return { offset: text.indexOf("`"), cause: "``` is Markdown's code fence; remove this line and the closing one" };
}

function findJsonComment(text: string): Mistake | undefined {
  if (!STARTS_AS_JSON.test(text)) return undefined;
  for (const { 1: comment, index } of text.matchAll(STRING_OR_COMMENT)) {
    if (comment === undefined) continue;
    return { offset: index, cause: `JSON has no ${comment.slice(0, 2)} comments; remove it, or start it with #` };
  }
  return undefined;
}

/** Inside quotes, or in the middle of a value, such a character may be meant. */
function findFalseSpace(text: string, document: Document): Mistake | undefined {
  if (!ANYWHERE.test(text)) return undefined;
  let offset: number | undefined;
  visit(document, {
    Scalar(role, scalar) {
      const isMisread = document.errors.length > 0 || isScalar(document.contents);
      const patterns =
        role === "key" ? [LEADING, AFTER_COLON, TRAILING] : isMisread ? [LEADING, AFTER_COLON] : [LEADING];
      // A value that stands on a line of its own may be a whole nested mapping that was not recognised.
      if (startsItsLine(text, scalar)) patterns.push(AFTER_COLON);
      offset = falseSpaceIn(text, scalar, patterns);
      return offset === undefined ? undefined : visit.BREAK;
    },
  });
  // Between quoted values and brackets it belongs to no scalar, and the parser stops on its line.
  const [error] = document.errors;
  if (offset === undefined && error) offset = firstOnLine(text, error.pos[0]);
  return offset === undefined ? undefined : { offset, cause: describe(text.charCodeAt(offset)) };
}

function falseSpaceIn(text: string, { type, range }: Scalar, patterns: RegExp[]): number | undefined {
  if (type !== "PLAIN" || !range) return undefined;
  const [start, end] = range;
  const found = patterns.map((pattern) => text.slice(start, end).search(pattern)).find((at) => at >= 0);
  return found === undefined ? undefined : start + found;
}

function startsItsLine(text: string, { range }: Scalar): boolean {
  const start = range?.[0] ?? 0;
  return text.slice(text.lastIndexOf("\n", start) + 1, start).trim() === "";
}

function firstOnLine(text: string, offset: number): number | undefined {
  const start = text.lastIndexOf("\n", offset) + 1;
  const [line = ""] = text.slice(start).split("\n", 1);
  const at = line.search(ANYWHERE);
  return at < 0 ? undefined : start + at;
}

function describe(code: number): string {
  const name = code === 0xa0 || code === 0x202f ? "a no-break space" : "an unusual or invisible space";
  const point = code.toString(16).toUpperCase().padStart(4, "0");
  return `there is ${name} (U+${point}), which YAML takes for a letter; type a plain space, or put the value in quotes`;
}
