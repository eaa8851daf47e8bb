#!/usr/bin/env node
import { createRequire } from "node:module";

const name = process.argv[2];
if (name === "status" || name === "wait") createRequire(import.meta.url)("./quick.cjs");
else if (name === "run") createRequire(import.meta.url)("./quick-run.cjs");
else if (name === "--version" || name === "-V") console.log((await import("./version.ts")).version());
else await import("./any-command.ts");
