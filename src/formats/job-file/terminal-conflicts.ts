// It stands apart from the field's schema so that `heddle run` can use it without loading zod.

const ONE_TASK = "a terminal serves one task";
const RUNS_ONCE = "a task with a terminal runs once";
const IS_THE_OUTPUT = "the output goes to the terminal";
const IS_THE_INPUT = "the input comes from the terminal";

/** The fields of a job that cannot go with a terminal, and why not. */
const CAUSES = {
  count: ONE_TASK,
  array: ONE_TASK,
  gang: ONE_TASK,
  groups: ONE_TASK,
  master: ONE_TASK,
  service: RUNS_ONCE,
  retries: RUNS_ONCE,
  requeue: RUNS_ONCE,
  output: IS_THE_OUTPUT,
  error: IS_THE_OUTPUT,
  input: IS_THE_INPUT,
  pipeStdin: IS_THE_INPUT,
};
type Field = keyof typeof CAUSES;

export function conflictWithTerminal(
  job: Partial<Record<Field, unknown>>,
): { field: Field; cause: string } | undefined {
  const isSet = (field: Field): boolean => {
    if (field === "count") return (job.count ?? 1) !== 1;
    return field === "array" ? job.array !== undefined : Boolean(job[field]);
  };
  const field = (Object.keys(CAUSES) as Field[]).find(isSet);
  return field && { field, cause: CAUSES[field] };
}
