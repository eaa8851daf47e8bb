import { codeOf, HeddleError, messageOf } from "../../model/errors.ts";

export function listenError(error: unknown, host: string, port: number): HeddleError {
  const cause = codeOf(error) === "EADDRINUSE" ? "is already in use" : `cannot be opened (${messageOf(error)})`;
  return new HeddleError("conflict", `port ${port} on ${host} ${cause}; choose another with --port, or 0 for any`);
}
