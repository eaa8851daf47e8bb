// `heddle run`, which the build joins into quick-run.cjs as it does quick.ts. What it loads only on demand stays apart.

import { execute } from "./program.ts";
import { register } from "./users/run.ts";

execute(register);
