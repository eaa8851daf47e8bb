// Needs python3 with venv, and PyPI once: the generator is kept in node_modules/.cache.
import { execFile } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { heddleHome } from "../support/heddle.ts";

const GENERATOR_VERSION = "0.29.1";
const VENV = resolve(`node_modules/.cache/openapi-python-client-${GENERATOR_VERSION}`);
const GENERATOR = join(VENV, "bin/openapi-python-client");
const run = promisify(execFile);

test("a Python client generated from the OpenAPI document submits a job and reads its state", async () => {
  if (!existsSync(GENERATOR)) {
    await run("python3", ["-m", "venv", VENV]);
    await run(join(VENV, "bin/pip"), ["install", "--quiet", `openapi-python-client==${GENERATOR_VERSION}`]);
  }
  const heddle = heddleHome();
  await heddle.up("--agents", "1");
  const { url, token } = JSON.parse(readFileSync(join(heddle.home, "client.json"), "utf8"));
  const document = heddle.write("openapi.json", await (await fetch(`${url}/v1/openapi.json`)).text());
  // The hooks only format the code. The override is for the console's icon, since the generator knows no image type.
  const config = heddle.write(
    "generator.yaml",
    "post_hooks: []\ncontent_type_overrides: { image/svg+xml: text/plain }\n",
  );
  const options = {
    cwd: heddle.directory,
    env: { ...process.env, PYTHONPATH: heddle.directory, HEDDLE_URL: url, HEDDLE_TOKEN: token },
  };

  // It warns of each operation or schema that it has to leave out.
  const flags = ["--path", document, "--config", config, "--meta", "none", "--fail-on-warning"];
  await run(GENERATOR, ["generate", ...flags], options);

  const { stdout } = await run(join(VENV, "bin/python"), [resolve("test/clients/submit_job.py")], options);
  expect(JSON.parse(stdout)).toEqual({
    repeat: true,
    state: "failed",
    exitCode: 3,
    names: ["from-python"],
    ends: ["exited"],
    nodes: ["ready"],
    firstQueue: "root",
    refusal: "not-found",
  });
});
