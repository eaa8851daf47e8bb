import { spawnSync } from "node:child_process";
import { readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { launchScript } from "../../src/agent/launch/launch-script.ts";
import { parseStartReport } from "../../src/agent/launch/start-report.ts";
import { scratch } from "../support/scratch.ts";

test.each([
  ["its private directory is gone", {}, { work: "/gone" }, { fault: expect.stringContaining("private directory") }],
  ["its logs' directory is gone", {}, { logs: { prefix: "/gone/" } }, { fault: expect.stringContaining("log files") }],
  [
    "the directory that it names is relative",
    { directory: ".", directoryRequired: "implied" },
    {},
    { error: expect.stringContaining("absolute path") },
  ],
  [
    "its program was in a directory that the node lacks",
    { directory: "/gone\n'$(x)%s", command: ["./train"] },
    {},
    { notice: expect.stringContaining("/gone\n'$(x)%s"), error: "cannot run ./train: no such file" },
  ],
  [
    "its output is a directory",
    { output: { stdout: "/" } },
    {},
    { error: "cannot write its output to /: Is a directory" },
  ],
  ["its input is missing", { stdin: { path: "/gone" } }, {}, { error: expect.stringContaining("/gone: no such file") }],
  [
    "the directory that it names is a file",
    { directory: "/dev/null", directoryRequired: true },
    {},
    { error: "cannot run in /dev/null: Not a directory" },
  ],
  [
    "its node has a notice too",
    { directory: "/gone", notice: "other GPUs" },
    {},
    { notice: expect.stringMatching(/gone.*; other GPUs$/) },
  ],
])("what a task reports when %s", (_, launch, places, expected) => {
  const directory = scratch();
  const errorFile = join(directory, "error");
  const script = launchScript(
    { user: "ana", command: ["true"], env: {}, ...launch },
    { id: 1, logs: { prefix: `${directory}/` }, work: directory, errorFile, exported: new Map(), ...places },
  );
  spawnSync("bash", ["-c", `${script}wait`], { cwd: directory });
  expect(parseStartReport(readFileSync(errorFile, "utf8"))).toEqual(expected);
});

test("the error of a task that the first release started is still read", () => {
  expect(parseStartReport("cannot run x: no such file")).toEqual({ error: "cannot run x: no such file" });
});

test("output to a link to /dev/stderr reaches the task's log", () => {
  const directory = scratch();
  symlinkSync("/dev/stderr", join(directory, "app.log"));
  const script = launchScript(
    { user: "ana", command: ["/bin/echo", "kept"], env: {}, output: { stdout: join(directory, "app.log") } },
    {
      id: 1,
      logs: { prefix: `${directory}/` },
      work: directory,
      errorFile: join(directory, "error"),
      exported: new Map(),
    },
  );
  spawnSync("bash", ["-c", `${script}wait`], { cwd: directory });
  expect(readFileSync(join(directory, "stderr"), "utf8")).toBe("kept\n");
});
