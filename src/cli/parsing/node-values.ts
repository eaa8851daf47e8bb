import { InvalidArgumentError } from "commander";
import { GPU_ID_FORMS } from "../../model/job.ts";
import { ATTRIBUTE_PATTERN, LABEL_PATTERN } from "../../model/node-settings.ts";

export function label(text: string): string {
  if (LABEL_PATTERN.test(text)) return text;
  throw new InvalidArgumentError('A label is letters, digits, "_" and "-".');
}

export function gpuIdForm(text: string): string {
  if (GPU_ID_FORMS.some((form) => form === text)) return text;
  throw new InvalidArgumentError("Give numbers or uuids.");
}

export function attribute(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const [name = "", ...value] = text.split("=");
  if (ATTRIBUTE_PATTERN.test(name)) return { ...earlier, [name]: value.length > 0 ? value.join("=") : "true" };
  throw new InvalidArgumentError("Write it like gpu.model=a100.");
}
