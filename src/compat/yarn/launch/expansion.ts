import { HeddleError } from "../../../model/errors.ts";

const OPENED = "io lang lang.reflect math net text util util.concurrent util.concurrent.atomic util.zip";
const EXPORTED = "net.dns net.util security.util security.x509";
/** Options for newer versions of Java. The first makes Java 8 ignore the rest. */
const ADD_OPENS = [
  "-XX:+IgnoreUnrecognizedVMOptions",
  ...OPENED.split(" ").map((name) => `--add-opens=java.base/java.${name}=ALL-UNNAMED`),
  ...EXPORTED.split(" ").map((name) => `--add-exports=java.base/sun.${name}=ALL-UNNAMED`),
].join(" ");

/** YARN's placeholders, as text for the inside of double quotes. Like YARN it drops every `}}`. */
export function expand(text: string): string {
  return text
    .replaceAll("{{", "$")
    .replaceAll("}}", "")
    .replaceAll("<CPS>", ":")
    .replaceAll("<ADD_OPENS>", ADD_OPENS)
    .replaceAll("<LOG_DIR>", () => "${".concat("HEDDLE_LOG_DIR}"));
}

/** Exports the variables in an order in which each comes after those that its value refers to. */
export function exportLines(environment: ReadonlyMap<string, string>): string[] {
  const lines: string[] = [];
  const seen = new Set<string>();
  const add = (name: string): void => {
    const written = environment.get(name);
    if (written === undefined || seen.has(name)) return;
    if (!/^[A-Za-z_]\w*$/.test(name)) throw new HeddleError("invalid", `"${name}" is not a name for a variable`);
    seen.add(name);
    const value = expand(written);
    for (const [, used = ""] of value.matchAll(/\$\{?([A-Za-z_]\w*)/g)) add(used);
    lines.push(`export ${name}="${value}"`);
  };
  for (const name of environment.keys()) add(name);
  return lines;
}
