// Every command that has no quicker way in. The build joins its modules into a few files, which load sooner.

import { registerCommands } from "./command-table.ts";
import { execute } from "./program.ts";

execute((program) => registerCommands(program, process.argv[2]));
