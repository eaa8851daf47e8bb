// biome-ignore-all lint/suspicious/noControlCharactersInRegex: escape sequences are what this file reads

const ESCAPE = "\x1b";
const SHOW_CURSOR = 25;
const WRAP_LINES = 7;
const ON_BY_DEFAULT = new Set([WRAP_LINES, SHOW_CURSOR]);
const ALTERNATE_SCREEN = [47, 1047, 1049];
/** Cursor keys, mouse and focus reports, and bracketed paste: they change what the terminal sends. */
const INPUT_MODES = [1, 1000, 1002, 1003, 1004, 1005, 1006, 1015, 2004];
const FOLLOWED = new Set([...ON_BY_DEFAULT, ...ALTERNATE_SCREEN, ...INPUT_MODES]);
const SETS_MODES = /\x1b\[\?([\d;]+)([hl])/g;
const UNFINISHED = /^\x1b(\[(\?[\d;]{0,64})?)?$/;
/** The whole screen scrolls, the keypad types digits and text is plain. The cursor stays where it is. */
const PLAIN_SCREEN = "\x1b7\x1b[r\x1b8\x1b>\x1b[m";

/**
 * Follows the modes that a program's output sets in an xterm, such as the alternate screen, so that they can be undone
 * if it is killed. Undoing all of them blindly would not do: leaving the alternate screen moves the cursor.
 */
export class ScreenModes {
  /** Those that are not at their default. */
  private readonly changed = new Set<number>();
  /** The start of a sequence that the last piece of output cut off. */
  private unfinished = "";

  /** What puts the terminal back. Empty if nothing is left to undo. */
  get undo(): string {
    const sequences = [...this.changed].map((mode) => `\x1b[?${mode}${ON_BY_DEFAULT.has(mode) ? "h" : "l"}`);
    return sequences.length > 0 ? sequences.reverse().join("") + PLAIN_SCREEN : "";
  }

  follow(bytes: Uint8Array): void {
    const text = this.unfinished + Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString("latin1");
    for (const [, modes = "", action] of text.matchAll(SETS_MODES)) {
      for (const mode of modes.split(";").map(Number)) {
        if ((action === "h") === ON_BY_DEFAULT.has(mode)) this.changed.delete(mode);
        else if (FOLLOWED.has(mode)) this.changed.add(mode);
      }
    }
    const last = text.slice(text.lastIndexOf(ESCAPE));
    this.unfinished = UNFINISHED.test(last) ? last : "";
  }
}
