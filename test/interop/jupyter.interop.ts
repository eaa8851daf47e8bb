import { join } from "node:path";
import { expect, test } from "vitest";
import { openPage } from "../support/browser.ts";
import { startForward } from "../support/forwarding.ts";
import { heddleHome } from "../support/heddle.ts";
import { CLIENTS } from "./fetch.mjs";

const TOKEN = "a-token-for-this-test";
const JUPYTER = "exec python3 -m jupyterlab --no-browser --allow-root --ip 127.0.0.1 --port $HEDDLE_PORT";
const NOTEBOOK = {
  cells: [{ cell_type: "code", id: "first", source: "", metadata: {}, outputs: [], execution_count: null }],
  metadata: { kernelspec: { name: "python3", display_name: "Python 3" } },
  nbformat: 4,
  nbformat_minor: 5,
};

test("JupyterLab starts on a job's port, and runs a cell for a browser through heddle forward", async (context) => {
  const packages = await CLIENTS.jupyterLab();
  const heddle = heddleHome();
  await heddle.up("--cluster");
  const variables = {
    HOME: heddle.directory,
    PYTHONPATH: packages,
    JUPYTERLAB_DIR: join(packages, "share/jupyter/lab"),
    JUPYTER_PATH: join(packages, "share/jupyter"),
    JUPYTER_TOKEN: TOKEN,
  };
  const flags = Object.entries(variables).flatMap(([name, value]) => ["--env", `${name}=${value}`]);
  const id = await heddle.detach("--port", ...flags, "--", "sh", "-c", JUPYTER);
  const forward = await startForward(heddle, id, "0:");
  const origin = `http://127.0.0.1:${forward.port}`;
  await expect.poll(() => fetch(`${origin}/api`).then(({ status }) => status, String)).toBe(200);

  const { page } = await openPage(context, origin);
  page.setDefaultTimeout(180_000);
  await page.goto(`${origin}/lab/tree/${heddle.write("first.ipynb", JSON.stringify(NOTEBOOK))}?token=${TOKEN}`);
  await page.getByText(/\| Idle$/).waitFor();
  await page.locator(".jp-Notebook .cm-content").fill("import os; print(6 * 7, 'in job', os.environ['HEDDLE_JOB_ID'])");
  await page.keyboard.press("Shift+Enter");
  await page.locator(".jp-OutputArea-output").getByText(`42 in job ${id}`).waitFor();

  await heddle.succeed("cancel", id);
  expect((await forward.done).code).toBe(0);
});
