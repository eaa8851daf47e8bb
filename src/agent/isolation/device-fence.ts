/**
 * Keeps a cgroup's processes from opening some of the machine's GPUs. A fence only ever narrows.
 *
 * cgroups v1 has a file for it. v2 instead runs BPF programs whenever a process opens a device, and refuses if any one
 * of them does: those of the group, and those of its ancestors, such as systemd's filter for a unit. So each call adds
 * a program that names some cards and allows all else. The program belongs to the group and not to the agent, so it
 * outlives the agent and goes with the group.
 */
import { closeSync, openSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { attachDeviceProgram, loadDeviceProgram } from "../host/system-calls.ts";
import type { GroupPaths } from "./hierarchy.ts";

const NVIDIA_MAJOR = 195;
const CHARACTER_DEVICE = 2;
/** Where the kernel's `bpf_cgroup_dev_ctx` has each field. The type is the lower half of a field. */
const OFFSET = { type: 0, major: 4, minor: 8 };
const OPCODE = { loadWord: 0x61, and: 0x57, set: 0xb7, skipIfEqual: 0x15, skipUnlessEqual: 0x55, exit: 0x95 };
const REGISTER = { verdict: 0, device: 1, field: 2 };

/** Undefined in v1 for a group outside the `devices` controller. */
export function fenceDirectoryOf({ version, directories }: GroupPaths): string | undefined {
  return version === 2 ? directories.memory : directories.devices;
}

/** `minors` are the N of each `/dev/nvidiaN`. */
export function denyGpus(version: 1 | 2, directory: string, minors: number[]): void {
  if (version === 1) {
    for (const minor of minors) writeFileSync(join(directory, "devices.deny"), `c ${NVIDIA_MAJOR}:${minor} rwm`);
    return;
  }
  const files: number[] = [];
  try {
    const program = loadDeviceProgram(programDenying(minors));
    files.push(program);
    const group = openSync(directory, "r");
    files.push(group);
    attachDeviceProgram(program, group);
  } finally {
    for (const file of files) closeSync(file);
  }
}

function programDenying(minors: number[]): Buffer {
  const read = (offset: number): Buffer => instruction(OPCODE.loadWord, REGISTER.field, 0, offset, REGISTER.device);
  const answer = (isAllowed: boolean): Buffer[] => [
    instruction(OPCODE.set, REGISTER.verdict, Number(isAllowed)),
    instruction(OPCODE.exit, 0, 0),
  ];
  const answerUnless = (skip: number, value: number, isAllowed: boolean): Buffer[] => [
    instruction(skip, REGISTER.field, value, answer(isAllowed).length),
    ...answer(isAllowed),
  ];
  return Buffer.concat([
    read(OFFSET.type),
    instruction(OPCODE.and, REGISTER.field, 0xffff),
    ...answerUnless(OPCODE.skipIfEqual, CHARACTER_DEVICE, true),
    read(OFFSET.major),
    ...answerUnless(OPCODE.skipIfEqual, NVIDIA_MAJOR, true),
    read(OFFSET.minor),
    ...minors.flatMap((minor) => answerUnless(OPCODE.skipUnlessEqual, minor, false)),
    ...answer(true),
  ]);
}

function instruction(opcode: number, register: number, value: number, offset = 0, sourceRegister = 0): Buffer {
  const bytes = Buffer.alloc(8);
  bytes.writeUInt8(opcode, 0);
  bytes.writeUInt8((sourceRegister << 4) | register, 1);
  bytes.writeInt16LE(offset, 2);
  bytes.writeInt32LE(value, 4);
  return bytes;
}
