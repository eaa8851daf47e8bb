import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { userInfo } from "node:os";
import { join } from "node:path";
import { expect, test } from "vitest";
import { heddleHome } from "../support/heddle.ts";
import { buildLayout, requireImageTools } from "../support/images.ts";
import { requireProgram } from "../support/programs.ts";
import { scratch } from "../support/scratch.ts";

const CONFIG = {
  Env: ["PATH=/app:/bin", "SHADE=image", "TONE=image"],
  Entrypoint: ["entry"],
  Cmd: ["./default"],
  WorkingDir: "/app",
};
const FILES = {
  "app/entry": '#!/bin/sh\nexport ENTERED=yes\nexec "$@"\n',
  "app/default": '#!/bin/sh\necho "default in $PWD: $(cat note)"\n',
  "app/note": "as built",
};
const LOOK = `
  echo "$ENTERED $SHADE $TONE $OWN $PATH $(id -un) $HISTSIZE"; pwd
  grep NoNewPrivs /proc/self/status; ls -l /proc/$$/fd | grep -F .error
  cat /data/given; touch /data/new 2>/dev/null || echo read-only
  echo changed > /app/note; echo kept > result; ls /usr/bin/env 2>/dev/null; exit 7`;

test("a task runs in an image as Docker's users expect, with its directory and mounts, and changes it for nobody else", async (context) => {
  requireImageTools(context);
  requireProgram(context, "bwrap");
  const heddle = heddleHome({ SHADE: "shell", OWN: "shell", LC_ALL: "C.UTF-8" });
  const image = ["--image", `oci:${buildLayout({ files: FILES, config: CONFIG })}`];
  const data = join(scratch(), "it's, a $HOME");
  mkdirSync(data);
  writeFileSync(join(data, "given"), "given\n");
  await heddle.up();
  expect(await heddle.succeed("nodes")).toMatch(/OCI.* images run under bubblewrap/);

  const flags = ["--mount", `${data}:/data:ro`, "--env", "TONE=job", "--env", "HISTSIZE=5"];
  const looked = await heddle.run("run", ...image, ...flags, "--", "sh", "-c", LOOK);
  expect(looked.stdout.trim().split("\n"), looked.stderr).toEqual([
    `yes image job shell /app:/bin ${userInfo().username} 5`,
    heddle.directory,
    "NoNewPrivs:\t1",
    "given",
    "read-only",
  ]);
  expect(looked.code).toBe(7);
  expect(readFileSync(join(heddle.directory, "result"), "utf8")).toBe("kept\n");
  expect(existsSync(join(data, "new"))).toBe(false);

  const [plain, unmounted, unknown] = await Promise.all([
    heddle.run("run", ...image),
    heddle.run("run", ...image, "--mount", `${data}/missing:/data`),
    heddle.run("run", "--image", `oci:${buildLayout()}`, "--", "python"),
  ]);
  expect(plain).toMatchObject({ code: 0, stdout: "default in /app: as built\n" });
  expect(unmounted).toMatchObject({ code: 126, stderr: expect.stringMatching(/failed on .*missing: No such file/) });
  expect(unknown).toMatchObject({
    code: 127,
    stderr: expect.stringMatching(/failed on .*cannot run python: not found/),
  });
});
