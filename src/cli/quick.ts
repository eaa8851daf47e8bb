// The commands that scripts call in loops. The build joins all that they need into quick.cjs, which loads sooner.

import { execute } from "./program.ts";
import * as status from "./users/status.ts";
import * as wait from "./users/wait.ts";

execute((program) => {
  for (const command of [status, wait]) command.register(program);
});
