// The system calls that Node lacks, made through the C library. koffi is loaded by the first call, since most agents
// never need one. A failure is thrown as Node throws its own: an error whose `code` names the errno.
import { createRequire } from "node:module";
import { getSystemErrorName } from "node:util";
import type * as Koffi from "koffi";

const O_CLOEXEC = 0x80000;
const TIOCSWINSZ = process.arch === "ppc64" ? 0x80087467 : 0x5414;
/** The C library has no function for bpf(2). These are its numbers on the little-endian 64-bit processors. */
const BPF_CALL: Record<string, number> = { x64: 321, arm64: 280, ppc64: 361, riscv64: 280, loong64: 280 };
const BPF_PROG_LOAD = 5;
const BPF_PROG_ATTACH = 8;
const BPF_PROG_TYPE_CGROUP_DEVICE = 15;
const BPF_CGROUP_DEVICE = 6;
const BPF_F_ALLOW_MULTI = 2;
const BPF_INSTRUCTION_BYTES = 8;
const BPF_LAYOUTS = {
  BpfLoad: { type: "uint32", count: "uint32", instructions: "void *", licence: "str" },
  BpfAttach: { cgroup: "uint32", program: "uint32", type: "uint32", flags: "uint32" },
};

type CFunction = (...args: unknown[]) => unknown;

const functions = new Map<string, CFunction>();
let loaded: typeof Koffi | undefined;

function koffi(): typeof Koffi {
  if (loaded) return loaded;
  loaded = createRequire(import.meta.url)("koffi") as typeof Koffi;
  for (const [name, layout] of Object.entries(BPF_LAYOUTS)) loaded.struct(name, layout);
  return loaded;
}

/** Calls the C function with this prototype, which returns -1 or a null pointer when it fails. */
function call<Result = number>(prototype: string, ...args: unknown[]): Result {
  const declared = functions.get(prototype) ?? koffi().load(null).func(prototype);
  functions.set(prototype, declared);
  const result = declared(...args);
  if (result !== -1 && result !== null) return result as Result;
  const code = getSystemErrorName(-koffi().errno());
  throw Object.assign(new Error(`${/\w+(?=\()/.exec(prototype)?.[0]} failed (${code})`), { code });
}

/** A real pipe, which no child inherits by accident. What Node calls a pipe is a pair of sockets. */
export function pipe(): [read: number, write: number] {
  const ends = new Int32Array(2);
  call("int pipe2(int *ends, int flags)", ends, O_CLOEXEC);
  return [...ends] as [number, number];
}

/** Lets the slave side of a new pseudo-terminal be opened, and returns its path. */
export function unlockTerminal(master: number): string {
  call("int unlockpt(int fd)", master);
  return call<string>("const char *ptsname(int fd)", master);
}

export function setWindowSize(terminal: number, { rows, columns }: { rows: number; columns: number }): void {
  const size = Uint16Array.of(rows, columns, 0, 0);
  call("int ioctl(int fd, unsigned long request, ...)", terminal, TIOCSWINSZ, "uint16_t *", size);
}

/** `attributes` holds the first fields of the command's `union bpf_attr`, and `type` names their layout. */
function bpf(command: number, type: keyof typeof BPF_LAYOUTS, attributes: object): number {
  const number = BPF_CALL[process.arch];
  if (number === undefined) throw new Error(`Heddle cannot call bpf on ${process.arch}`);
  const size = koffi().sizeof(type);
  return call("long syscall(long number, ...)", number, "long", command, `${type} *`, attributes, "size_t", size);
}

/** Returns the file descriptor of a BPF program that decides which devices a cgroup may use. */
export function loadDeviceProgram(instructions: Buffer): number {
  const count = instructions.length / BPF_INSTRUCTION_BYTES;
  return bpf(BPF_PROG_LOAD, "BpfLoad", { type: BPF_PROG_TYPE_CGROUP_DEVICE, count, instructions, licence: "" });
}

/** The program joins those that the group and its ancestors have. It stays for as long as the group exists. */
export function attachDeviceProgram(program: number, cgroup: number): void {
  bpf(BPF_PROG_ATTACH, "BpfAttach", { cgroup, program, type: BPF_CGROUP_DEVICE, flags: BPF_F_ALLOW_MULTI });
}
