/** Prints JSON for programs, or else what `describe` makes of the value for people. */
export function report<T>(json: boolean | undefined, value: T, describe: (value: T) => string): void {
  console.log(json ? JSON.stringify(value, null, 2) : describe(value));
}
