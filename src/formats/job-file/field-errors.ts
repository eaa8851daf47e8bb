import { FieldError, HeddleError } from "../../model/errors.ts";

export function refuse(message: string): never {
  throw new HeddleError("invalid", message);
}

/** Names the field in whatever `read` refuses. */
export function field<Written, T>(
  name: string,
  written: Written | undefined,
  read: (written: Written) => T,
): T | undefined {
  try {
    return written === undefined ? undefined : read(written);
  } catch (error) {
    if (!(error instanceof HeddleError)) throw error;
    const inner = error instanceof FieldError ? error.path : [];
    throw new FieldError([...name.split("."), ...inner], `${name}: ${error.message}`);
  }
}

/** Does not compile if one of the fields that users write is not a field of `Spec`, and so would be dropped. */
export function everyFieldIsStored<_Written extends keyof Spec, Spec>(): void {}
