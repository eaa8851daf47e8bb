let isTerminalRaw = false;

/** On a raw terminal a line feed does not return the cursor, and another program has left that anywhere. */
export function setNotesRaw(isRaw: boolean): void {
  isTerminalRaw = isRaw;
}

/** Tells the person at the terminal something that is not part of the result. */
export function note(message: string): void {
  const line = `heddle: ${printable(message)}`;
  console.error(isTerminalRaw ? `\r\n${line}\r` : line);
}

/** Users' text must not move the cursor or break a line on someone else's terminal. */
export function printable(text: string): string {
  return text.replace(/\p{Cc}/gu, (control) => `\\x${control.charCodeAt(0).toString(16).padStart(2, "0")}`);
}
