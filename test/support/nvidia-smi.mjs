import { mkdirSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";

export const card = (index, more = "") => `<gpu id="0000:0${index}:00.0"><product_name>Stand-in 9</product_name>
  <uuid>GPU-${index}</uuid><minor_number>${index + 1}</minor_number>${more}
  <fb_memory_usage><total>16000 MiB</total></fb_memory_usage></gpu>`;

export const listing = (...cards) => `<?xml version="1.0" ?>\n<nvidia_smi_log>${cards.join("")}</nvidia_smi_log>\n`;

/** Two pairs, 0 with 2 and 1 with 3, as nvidia-smi draws them: underlined, and with a network card. */
export const TOPOLOGY = [
  "\t\x1b[4mGPU0\tGPU1\tGPU2\tGPU3\tNIC0\tCPU Affinity\tNUMA Affinity\tGPU NUMA ID\x1b[0m",
  "GPU0\t X \tSYS\tNV4\tSYS\tPIX\t0-3\t0\t\tN/A",
  "GPU1\tSYS\t X \tSYS\tPHB\tSYS\t4-7\t8\t\tN/A",
  "GPU2\tNV4\tSYS\t X \tSYS\tPIX\t0-3\t0\t\tN/A",
  "GPU3\tSYS\tPHB\tSYS\t X \tSYS\t4-7\t8\t\tN/A",
  "NIC0\tPIX\tSYS\tPIX\tSYS\t X ",
].join("\n");

/** Writes a stand-in nvidia-smi with four cards. The result changes which of them it lists. */
export function standInNvidiaSmi(directory) {
  mkdirSync(directory, { recursive: true });
  writeFileSync(join(directory, "topo"), TOPOLOGY);
  writeFileSync(join(directory, "nvidia-smi"), '#!/bin/sh\nexec cat "$(dirname "$0")/$1"\n', { mode: 0o755 });
  const list = (...indexes) => {
    writeFileSync(join(directory, "new"), listing(...indexes.map((index) => card(index))));
    renameSync(join(directory, "new"), join(directory, "-q"));
  };
  list(0, 1, 2, 3);
  return list;
}
