import { expect, test, vi } from "vitest";
import { heddleHome } from "../support/heddle.ts";

/** It saves at a signal, for long enough that a shell that the signal killed would take it along. */
const WORK = `
const [name] = process.argv.slice(2);
process.on(name, () => {
  console.log("saving");
  setTimeout(() => process.stdout.write("saved\\n", () => process.exit(0)), 200);
});
console.log("ready");
setTimeout(() => {}, 600_000);`;

async function cluster() {
  const heddle = heddleHome();
  await heddle.up("-r", "memory=16Gi,vcores=16");
  heddle.write("work.cjs", WORK);
  const client = heddle.client();
  let count = 0;
  /** Resolves once the script has printed "ready". In it, WORK stands for the program that saves. */
  async function start(script, fields = {}) {
    const output = `out-${++count}`;
    const text = script.replaceAll("WORK", `${process.execPath} work.cjs`);
    const id = await client.submit({ script: text, directory: heddle.directory, output, ...fields });
    await expect.poll(() => heddle.lines(output)).toContain("ready");
    const end = async () => [(await client.wait(id)).state, ...heddle.lines(output).filter((line) => line !== "ready")];
    return { id, end };
  }
  return { client, start };
}

const SAVED = ["succeeded", "saving", "saved", "goes on"];

test("a signal reaches a script's program and spares what only serves it", async () => {
  const { client, start } = await cluster();
  const cases = [
    ["USR2", "#!/bin/bash\nWORK SIGUSR2\necho goes on", SAVED],
    ["TERM", "WORK SIGTERM | cat\necho goes on", ["failed", "saving", "saved"]],
    ["INT", "#!/bin/bash\nWORK SIGINT\necho goes on", ["failed", "saving", "saved"]],
    ["QUIT", "#!/bin/bash\nWORK SIGQUIT\necho goes on", ["failed", "saving", "saved"]],
    ["TERM", "#!/bin/bash\necho ready\nsleep 600\necho goes on", ["failed"]],
    ["TERM", "#!/bin/bash\ntrap : TERM\nWORK SIGTERM\necho goes on", SAVED],
    ["USR2", "#!/bin/bash\nWORK SIGUSR2 | grep --line-buffered -v x | cat\necho goes on", SAVED],
    ["USR2", `#!/bin/bash\nsh -c 'bash -c "WORK SIGUSR2; true"; true'\necho goes on`, SAVED],
    ["USR2", "#!/bin/bash\nWORK SIGUSR2 | tee /dev/null\necho goes on", SAVED],
    ["USR2", "#!/bin/bash\nflock lock WORK SIGUSR2\necho goes on", SAVED],
    ["USR2", "#!/bin/bash\nsetsid WORK SIGUSR2 & wait\necho goes on", SAVED],
    ["USR2", "#!/bin/bash\ntrap 'echo tidy' EXIT\nWORK SIGUSR2\necho goes on", [...SAVED, "tidy"]],
    ["USR2", "#!/bin/bash\ntrap 'echo trapped' USR2\nWORK SIGUSR2", ["succeeded", "saving", "saved", "trapped"]],
    [
      "USR2",
      "#!/bin/bash\ntrap 'echo tidy' EXIT\ntrap 'echo trapped' HUP SIGUSR2\nWORK SIGUSR2",
      ["succeeded", "saving", "saved", "trapped", "tidy"],
    ],
    ["KILL", "#!/bin/bash\nWORK SIGUSR2\necho goes on", ["failed"]],
  ];
  const run = async ([name, script, expected]) => {
    const { id, end } = await start(script);
    // It is refused until word of the task's start has reached the job.
    await vi.waitFor(() => client.signal(id, name), { timeout: 30_000 });
    expect(await end(), script).toEqual(expected);
  };
  await Promise.all(cases.map(run));
});

test("at a cancel the program has its grace, and the script takes no further step", async () => {
  const { client, start } = await cluster();
  const { id, end } = await start("#!/bin/bash\nWORK SIGTERM | tee /dev/null | cat\necho goes on");
  await client.cancel(id);
  expect(await end()).toEqual(["cancelled", "saving", "saved"]);
});

test("a warning goes to the processes that it names", async () => {
  const { start } = await cluster();
  const trapping = "#!/bin/bash\ntrap 'echo trapped; exit' USR2\nWORK SIGUSR2 & wait\necho goes on";
  const plain = "#!/bin/bash\nWORK SIGTERM\necho goes on";
  const cases = [
    [{ timeLimit: "60s", warning: "children:USR2@56s" }, trapping, SAVED],
    [{ timeLimit: "60s", warning: "shell:USR2@56s" }, trapping, ["succeeded", "trapped"]],
    [{ timeLimit: "60s", warning: "children:TERM@56s" }, plain, SAVED],
    [{ timeLimit: "8s", warning: "TERM@4s" }, plain, ["failed", "saving", "saved", "goes on"]],
    [{ timeLimit: "4s", warning: "shell:WINCH@1s" }, plain, ["failed", "saving", "saved"]],
  ];
  const run = async ([fields, script, expected]) => {
    const { end } = await start(script, fields);
    expect(await end(), fields.warning).toEqual(expected);
  };
  await Promise.all(cases.map(run));
});

test("a task that suspends its supervisor still ends, with its own code", async () => {
  const { client } = await cluster();
  const job = await client.wait(await client.submit({ command: ["sh", "-c", "kill -STOP $PPID; exit 3"] }));
  expect(job.exitCode).toBe(3);
});
