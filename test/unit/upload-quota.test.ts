import { hash } from "node:crypto";
import { expect, test } from "vitest";
import { UploadQuota } from "../../src/gateway/files/upload-quota.ts";
import { Uploads } from "../../src/gateway/files/uploads.ts";

const MiB = 2 ** 20;
const ROOMY_DISK = { check() {} };

function setUp() {
  const stored = new Map();
  const uploads = new Uploads({
    put: async (name, content) => stored.set(name, content),
    get: async (name) => (stored.has(name) ? ReadableStream.from(stored.get(name)) : undefined),
    delete: async (name) => stored.delete(name),
    list: async (prefix) => [...stored.keys()].filter((name) => name.startsWith(prefix)).map((name) => ({ name })),
  });
  const piecesMiB = () =>
    [...stored].reduce((sum, [name, [bytes]]) => sum + (name.startsWith("pieces/") ? bytes.length / MiB : 0), 0);
  return { uploads, piecesMiB };
}

function put(quota, user, sizeMiB, filler) {
  const chunks = Array.from({ length: sizeMiB }, () => Buffer.alloc(MiB, filler));
  return quota.put(hash("sha256", Buffer.concat(chunks)), chunks, user, () => 1);
}

test("a user's uploads are bounded at every gateway, and a refused or repeated one leaves nothing", async () => {
  const { uploads, piecesMiB } = setUp();
  const quota = new UploadQuota(uploads, ROOMY_DISK, 10 * MiB);
  await put(quota, "ana", 4, 1);
  await put(quota, "ana", 4, 1);
  const refusal = { code: "limit", message: expect.stringContaining("ana take 4 MiB of 10 MiB") };
  await expect(put(quota, "ana", 7, 2)).rejects.toMatchObject(refusal);
  await expect(put(new UploadQuota(uploads, ROOMY_DISK, 10 * MiB), "ana", 7, 2)).rejects.toMatchObject(refusal);
  expect(piecesMiB()).toBe(4);
  await put(quota, "bo", 7, 2);
  const together = await Promise.allSettled([put(quota, "ana", 4, 3), put(quota, "ana", 4, 4)]);
  expect(together.map(({ status }) => status)).toContain("rejected");
});

test("an upload stops when the disk fills while it arrives", async () => {
  const { uploads, piecesMiB } = setUp();
  const disk = {
    check() {
      if (piecesMiB() >= 4) throw new Error("the disk is full");
    },
  };
  await expect(put(new UploadQuota(uploads, disk, 100 * MiB), "ana", 10, 1)).rejects.toThrow("full");
  expect(piecesMiB()).toBe(0);
});
