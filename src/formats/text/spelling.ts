/** The known word that `written` is most likely a slip for. */
export function closest(written: string, known: Iterable<string>): string | undefined {
  const plain = (word: string): string => word.toLowerCase().replace(/[-_.]/g, "");
  const word = plain(written);
  let best: string | undefined;
  // One edit is allowed from three letters on, and two from seven.
  let least = word.length < 3 ? 1 : word.length < 7 ? 2 : 3;
  for (const candidate of known) {
    const other = plain(candidate);
    const edits = Math.abs(other.length - word.length) < least ? editDistance(word, other) : least;
    if (edits < least) [best, least] = [candidate, edits];
  }
  return best;
}

/** To end a message with. Empty if no known word is near. */
export function didYouMean(written: string, known: Iterable<string>): string {
  const meant = closest(written, known);
  return meant === undefined ? "" : ` (did you mean ${meant}?)`;
}

/** Two letters that change places count as one edit. */
function editDistance(one: string, other: string): number {
  let twoAbove: number[] = [];
  let above = Array.from({ length: other.length + 1 }, (_, at) => at);
  for (let line = 0; line < one.length; line++) {
    const row = [line + 1];
    for (let at = 0; at < other.length; at++) {
      const replaced = (above[at] ?? 0) + (one[line] === other[at] ? 0 : 1);
      const isSwap = line > 0 && at > 0 && one[line] === other[at - 1] && one[line - 1] === other[at];
      const swapped = isSwap ? (twoAbove[at - 1] ?? 0) + 1 : replaced;
      row.push(Math.min(replaced, swapped, (above[at + 1] ?? 0) + 1, (row[at] ?? 0) + 1));
    }
    [twoAbove, above] = [above, row];
  }
  return above[other.length] ?? 0;
}
