/** Tells the person at the terminal something that is not part of the result. */
export function note(message: string): void {
  console.error(`heddle: ${printable(message)}`);
}

/** Users' text must not move the cursor or break a line on someone else's terminal. */
export function printable(text: string): string {
  return text.replace(/\p{Cc}/gu, (control) => `\\x${control.charCodeAt(0).toString(16).padStart(2, "0")}`);
}
