import { HeddleError } from "../../model/errors.ts";

export interface Header {
  kind: "HEDDLE" | "SBATCH";
  line: number;
  words: string[];
  /** It comes after the script's first command, where headers have no effect. */
  isLate: boolean;
}

const HEADER = /^\s*#(HEDDLE|SBATCH)(?:\s+(.*))?$/;
const WORD = /(?:[^\s"'\\]|\\.|"(?:[^"\\]|\\.)*"|'[^']*')+|\S/g;

/** The `#HEDDLE` and `#SBATCH` lines of a script. */
export function readHeaders(script: string): Header[] {
  const headers: Header[] = [];
  let isLate = false;
  for (const [at, text] of script.split("\n").entries()) {
    const [, kind, rest = ""] = HEADER.exec(text.trimEnd()) ?? [];
    if (kind === "HEDDLE" || kind === "SBATCH") {
      headers.push({ kind, line: at + 1, words: isLate ? [] : splitWords(rest, at + 1), isLate });
    } else if (!/^\s*(#|$)/.test(text)) isLate = true;
  }
  return headers;
}

/** As a shell would, but with nothing expanded. */
function splitWords(text: string, line: number): string[] {
  const words: string[] = [];
  for (const [word] of text.matchAll(WORD)) {
    if (word.startsWith("#")) break;
    if (/^["'\\]$/.test(word)) throw new HeddleError("invalid", `line ${line}: a ${word} is left open`);
    words.push(
      word.replace(/\\(.)|"((?:[^"\\]|\\.)*)"|'([^']*)'/g, (_, escaped, double, single) => {
        return escaped ?? single ?? double.replace(/\\(["\\])/g, "$1");
      }),
    );
  }
  return words;
}
