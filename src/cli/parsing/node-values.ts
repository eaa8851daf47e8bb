import { InvalidArgumentError } from "commander";
import { ATTRIBUTE_PATTERN, LABEL_PATTERN } from "../../model/node-settings.ts";

export function label(text: string): string {
  if (LABEL_PATTERN.test(text)) return text;
  throw new InvalidArgumentError('A label is letters, digits, "_" and "-".');
}

export function attribute(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const [name = "", ...value] = text.split("=");
  if (ATTRIBUTE_PATTERN.test(name)) return { ...earlier, [name]: value.length > 0 ? value.join("=") : "true" };
  throw new InvalidArgumentError("Write it like gpu.model=a100.");
}
