// `npm run test:seeds -- COUNT [FIRST]`. A count of 1 prints the stack of a failure.
import { spawnSync } from "node:child_process";
import { bundleSeeds } from "./bundle.mjs";

const args = process.argv.slice(2);
const flags = ["--max-semi-space-size=64", ...(args[0] === "1" ? ["--enable-source-maps"] : [])];
const program = await bundleSeeds(`seeds-${args.join("-")}`);
process.exitCode = spawnSync(process.execPath, [...flags, program, ...args], { stdio: "inherit" }).status ?? 1;
