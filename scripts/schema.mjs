// Writes the published JSON Schema of a job file.
import { writeFileSync } from "node:fs";
import { jobFileJsonSchema } from "../dist/src/formats/job-file/job-file.js";

writeFileSync("docs/job.schema.json", `${JSON.stringify(jobFileJsonSchema(), null, 2)}\n`);
