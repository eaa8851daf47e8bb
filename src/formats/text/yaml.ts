import { type Document, isMap, isNode, isScalar, isSeq, parseDocument, visit } from "yaml";
import { FieldError, HeddleError, messageOf } from "../../model/errors.ts";
import { findMistake } from "./yaml-mistakes.ts";

/** Reads YAML, and so JSON too. With `asWritten`, a value such as `1.10` or `007` stays the text that it is. */
export function parseYaml(text: string, { asWritten = false } = {}): unknown {
  const document = documentOf(text);
  const refuse = (offset: number, cause: string): never => {
    throw new HeddleError("invalid", `line ${lineAt(text, offset)}: ${cause}`);
  };
  const mistake = findMistake(withUnixLines(text), document);
  if (mistake) refuse(mistake.offset, mistake.cause);
  const [error] = document.errors;
  if (error) refuse(error.pos[0], `not valid YAML or JSON: ${error.message}`);
  // YAML would drop the word, and with it a rule such as !ssd.
  const tag = document.warnings.find(({ code }) => code === "TAG_RESOLVE_FAILED");
  if (tag) refuse(tag.pos[0], "a value that starts with ! needs quotes");
  visit(document, {
    Alias(_, alias, ancestors) {
      const [target, offset] = [alias.resolve(document), alias.range?.[0] ?? 0];
      if (!target) refuse(offset, `*${alias.source} refers to nothing; put it in quotes`);
      else if (ancestors.includes(target)) refuse(offset, `*${alias.source} stands inside what it refers to`);
    },
  });
  if (asWritten) {
    visit(document, {
      Scalar(_, scalar) {
        if (typeof scalar.value === "number" && String(scalar.value) !== scalar.source) scalar.value = scalar.source;
      },
    });
  }
  try {
    return document.toJS();
  } catch (cause) {
    throw new HeddleError("invalid", `not valid YAML: ${messageOf(cause)}`);
  }
}

function documentOf(text: string): Document {
  return parseDocument(withUnixLines(text), { merge: true, prettyErrors: false });
}

function withUnixLines(text: string): string {
  return text.replace(/\r\n?/g, "\n");
}

function lineAt(text: string, offset: number): number {
  return withUnixLines(text).slice(0, offset).split("\n").length;
}

/** Where the path's last key stands, or the nearest one above it that the text spells out. */
export function offsetOf(document: Document, path: string[]): number {
  let node: unknown = document.contents;
  let offset = 0;
  for (const key of path) {
    const pair = isMap(node) ? node.items.find((item) => isScalar(item.key) && item.key.value === key) : undefined;
    node = isSeq(node) ? node.items[Number(key)] : pair?.value;
    const marker = pair?.key ?? node;
    if (isNode(marker)) offset = marker.range?.[0] ?? offset;
  }
  return offset;
}

/** Names the line of whatever field `read` refuses, if the YAML in `text` has that field. */
export function onItsLine<T>(text: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof FieldError)) throw error;
    const document = documentOf(text);
    if (!document.has(error.path[0])) throw error;
    throw new HeddleError("invalid", `line ${lineAt(text, offsetOf(document, error.path))}: ${error.message}`);
  }
}

/** Names the file in whatever `read` refuses. */
export function inFile<T>(file: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw error instanceof HeddleError ? new HeddleError(error.code, `${file}: ${error.message}`) : error;
  }
}
