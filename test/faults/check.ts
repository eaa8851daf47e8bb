/** Ends the run at the step that breaks a rule. */
export function check(holds: unknown, whatBroke: () => string): void {
  if (!holds) throw new Error(whatBroke());
}
