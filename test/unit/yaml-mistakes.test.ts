import { expect, test } from "vitest";
import { parseYaml } from "../../src/formats/text/yaml.ts";
import { readSwf } from "../../src/simulator/traces/swf.ts";

test.each([
  ["after a colon", "name:\u00a0train\ncommand: [echo, hi]\n", 1],
  ["after the last colon", "command: [echo, hi]\nname:\u00a0train\n", 2],
  ["after the only colon", "command:\u00a0ls\n", 1],
  ["in a nested mapping", "env:\n  SEED:\u00a07\n", 2],
  ["as indentation", "resources:\n\u00a0\u00a0memory: 1Gi\n", 2],
  ["before a colon", "name: a\r\ncount\u00a0: 2\r\n", 2],
  ["after a dash", "command:\n  -\u00a0echo\n  -\u00a0hi\n", 2],
  ["after a comma", "command: [echo,\u00a0hi]\n", 1],
  ["in JSON", '{\n"name":\u00a0"a"}', 2],
  ["after a quoted value", 'name: "a"\u00a0\ncount: 2\n', 1],
])("a no-break space %s is named", (_, text, line) => {
  expect(() => parseYaml(text)).toThrow(`line ${line}: there is a no-break space (U+00A0)`);
});

test.each([
  ["before it", '// nightly\n{"command": ["echo"]}', "line 1: JSON has no // comments"],
  ["in a list", '{"command": ["echo", // greets\n "hi"]}', "line 1: JSON has no // comments"],
  ["after a number", '{\n"count": 2 // both\n}', "line 2: JSON has no // comments"],
  ["of several lines", '{\n/* a\nb */ "count": 2}', "line 2: JSON has no /* comments"],
])("a comment in JSON, %s, is named", (_, text, message) => {
  expect(() => parseYaml(text)).toThrow(message);
});

test.each([
  ["name: 10\u00a0km # a\u00a0note", { name: "10\u00a0km" }],
  ['name: "\u00a0a:\u00a0b"', { name: "\u00a0a:\u00a0b" }],
  ["script: |\n  \u00a0x\n", { script: "\u00a0x\n" }],
  ['{"url": "http://a/*b*/", "b": http://c} # see // this', { url: "http://a/*b*/", b: "http://c" }],
  ["command: [ls, //server/share]", { command: ["ls", "//server/share"] }],
])("what is meant in %j stays", (text, value) => {
  expect(parseYaml(text)).toEqual(value);
});

test("an SWF record may have more than 18 columns, but not fewer", () => {
  const record = "1 0 0 100 2 -1 -1 2 200 -1 1 1 1 -1 1 1 -1 -1";
  const trace = readSwf([`${record} {0,1} short`, record.slice(0, -3)].join("\n"));
  expect(trace.jobs).toEqual(readSwf(record).jobs);
  expect([...trace.skipped]).toEqual([["not a record of 18 numbers", 1]]);
});

test("a code fence around the file is named, and one inside a value is kept", () => {
  expect(() => parseYaml("\n```yaml\nname: a\n```\n")).toThrow("line 2: ``` is Markdown's code fence");
  expect(parseYaml("text: |\n  ```\n")).toEqual({ text: "```\n" });
});
