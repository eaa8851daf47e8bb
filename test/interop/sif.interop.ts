import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { heddleHome } from "../support/heddle.ts";
import { buildLayout } from "../support/images.ts";
import { CLIENTS } from "./fetch.mjs";

const definition = (layout) => `Bootstrap: oci
From: ${layout}

%environment
export SHADE=image TONE=image PATH=/opt/tools:$PATH

%runscript
echo "runscript $FROM_OCI"
`;

const LOOK = 'echo "$SHADE $TONE $OWN $PATH $PWD"';
const WAIT = 'trap "sleep 1; echo saved > saved; exit" TERM; echo mine > /note; echo up > up; sleep 1000 & wait';

test("a SIF that Apptainer has built runs with its environment and runscript, and can be entered", async () => {
  const PATH = `${join(await CLIENTS.apptainer(), "env/bin")}:${process.env.PATH}`;
  const heddle = heddleHome({ PATH, SHADE: "shell", OWN: "shell" });
  heddle.write("tool.def", definition(buildLayout({ config: { Env: ["PATH=/bin", "FROM_OCI=kept"] } })));
  const env = { PATH, HOME: heddle.directory };
  execFileSync("apptainer", ["--quiet", "build", "tool.sif", "tool.def"], { cwd: heddle.directory, env });
  await heddle.up();
  expect(await heddle.succeed("nodes")).toContain("SIF images run");
  const image = ["--image", "tool.sif", "--env", "TONE=job"];
  const seen = `image job shell /opt/tools:/bin ${heddle.directory}\n`;

  expect(await heddle.succeed("run", ...image)).toBe("runscript kept\n");
  expect(await heddle.run("run", ...image, "--", "sh", "-c", `${LOOK}; exit 5`)).toMatchObject({
    code: 5,
    stdout: seen,
  });

  const job = await heddle.detach(...image, "--", "sh", "-c", WAIT);
  await expect.poll(() => heddle.lines("up")).toEqual(["up"]);
  expect(await heddle.succeed("exec", job, "--", "sh", "-c", `${LOOK}; cat /note`)).toBe(`${seen}mine\n`);
  await heddle.succeed("cancel", job);
  await expect.poll(() => heddle.lines("saved")).toEqual(["saved"]);
});
