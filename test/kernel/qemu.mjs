// Boots Debian's kernel under qemu. A guest has no network, and sees only the directories that are shared, read-only.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, existsSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { basename, join } from "node:path";
import { createInterface } from "node:readline";

/** What mounting the host's files takes, in the order of loading. A kernel may have some built in. */
const MODULES = [
  ...["virtio_ring", "virtio", "virtio_pci_modern_dev", "virtio_pci_legacy_dev", "virtio_pci"],
  ...["netfs", "fscache", "9pnet", "9pnet_virtio", "9p"],
];
const DEADLINE_MS = 40 * 60_000;

export const CACHE = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "heddle");

export const sh = (script, cwd) =>
  execFileSync("sh", ["-ec", script], { cwd, encoding: "utf8", maxBuffer: 2 ** 26 }).trim();
export const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/** The paths of the kernel's image and modules. */
export function fetchKernel() {
  const name = /Depends: (linux-image-\S+)/.exec(sh("apt-cache depends linux-image-amd64"))[1];
  const directory = join(CACHE, name);
  if (!existsSync(join(directory, "unpacked"))) {
    mkdirSync(directory, { recursive: true });
    const wanted = ["*/vmlinuz-*", "*/drivers/virtio/*", "*/fs/9p/*", "*/net/9p/*", "*/fs/netfs/*"]
      .map(quoted)
      .join(" ");
    sh(
      `apt-get download ${name}; dpkg --fsys-tarfile *.deb >all.tar; tar -xf all.tar --wildcards ${wanted}`,
      directory,
    );
    sh("tar -xf all.tar --wildcards '*/fs/fscache/*' || true; rm all.tar *.deb; touch unpacked", directory);
  }
  return readdirSync(directory, { recursive: true }).map((file) => join(directory, file));
}

/**
 * Boots one guest, prints what it says, and returns whether its checks passed.
 *
 * `guest.shares` gives the host's directories by the names under which the guest mounts them, as `/NAME`. `guest.init`
 * holds the lines that then run in busybox's shell. `guest.image` is a cpio archive of its root, if it has one.
 */
export async function boot(name, guest, kernelFiles, directory) {
  const shares = Object.entries(guest.shares).flatMap(([tag, path]) => [
    "-virtfs",
    `local,path=${path},mount_tag=${tag},security_model=none,readonly=on,multidevs=remap`,
  ]);
  const qemu = spawn(
    "qemu-system-x86_64",
    [
      // Without AVX, which is slow to emulate.
      ...["-accel", "tcg", "-cpu", "Westmere", "-m", "3G", ...guest.hardware],
      ...["-nodefaults", "-display", "none", "-serial", "stdio", "-nic", "none", "-no-reboot"],
      ...["-kernel", kernelFiles.find((file) => basename(file).startsWith("vmlinuz-"))],
      ...["-initrd", makeInitrd(guest, kernelFiles, directory)],
      ...["-append", "console=ttyS0 loglevel=1 panic=-1 mitigations=off systemd.show_status=0 systemd.getty_auto=0"],
      ...shares,
    ],
    { stdio: ["ignore", "pipe", "inherit"], timeout: DEADLINE_MS },
  );
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => qemu.kill());
  let hasPassed = false;
  createInterface({ input: qemu.stdout }).on("line", (line) => {
    console.log(`[${name}] ${line}`);
    hasPassed ||= /^result: [1-9]\d* passed, 0 failed/.test(line);
  });
  await once(qemu, "close");
  return hasPassed;
}

function makeInitrd({ shares, init, image }, kernelFiles, directory) {
  const root = join(directory, "root");
  mkdirSync(root, { recursive: true, mode: 0o755 });
  copyFileSync(sh("command -v busybox"), join(root, "busybox"));
  const modules = MODULES.flatMap((name) => kernelFiles.find((file) => basename(file).startsWith(`${name}.ko`)) ?? []);
  for (const file of modules) copyFileSync(file, join(root, basename(file)));
  const script = [
    "#!/busybox sh",
    ...modules.map((file) => `/busybox insmod /${basename(file)}`),
    ...Object.keys(shares).flatMap((tag) => [
      `/busybox mkdir /${tag}`,
      `/busybox mount -t 9p -o trans=virtio,version=9p2000.L,ro,cache=loose,msize=512000 ${tag} /${tag}`,
    ]),
    ...init,
  ];
  writeFileSync(join(root, "init"), `${script.join("\n")}\n`, { mode: 0o755 });
  // The kernel unpacks one archive after the other.
  sh(`{ cat ${quoted(image ?? "/dev/null")}; find . | cpio --quiet -o -H newc -R 0:0; } >../initrd`, root);
  return join(directory, "initrd");
}
