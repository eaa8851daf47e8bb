// Serves the output of map tasks to reducers, as MapReduce and Tez expect of `mapreduce_shuffle`.
import { createHmac, timingSafeEqual } from "node:crypto";
import { constants } from "node:fs";
import { type FileHandle, lstat, open } from "node:fs/promises";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { messageOf } from "../../../model/errors.ts";
import { readToken } from "../encoding/credentials.ts";
import { WritableReader, writeCounted, writeVariable } from "../encoding/writable.ts";
import { SHUFFLE_TOKEN_FILE } from "../launch/node-files.ts";

const DIALECT = { name: "mapreduce", version: "1.0.0" };
const INDEX_ENTRY_BYTES = 24;
const LARGEST_TOKEN_BYTES = 4096;

class Refused extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

interface Segment {
  header: Buffer;
  file: string;
  start: number;
  length: number;
}

export function createShuffleServer(applications: string): Server {
  return createServer((request, response) => {
    serve(applications, request, response).catch((error) => {
      if (response.headersSent) response.destroy();
      else response.writeHead(error instanceof Refused ? error.status : 500, DIALECT).end(`${messageOf(error)}\n`);
    });
  });
}

async function serve(applications: string, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const { job, maps, reducer } = readRequest(request);
  const directory = await ApplicationDirectory.open(join(applications, job.replace("job", "application")));
  const replyHash = await checkSignature(directory, request);
  const segments: Segment[] = [];
  for (const map of maps) segments.push(await findSegment(directory, map, reducer));
  const length = segments.reduce((sum, segment) => sum + segment.header.length + segment.length, 0);
  response.writeHead(200, { ...DIALECT, ReplyHash: replyHash, "Content-Length": length });
  await pipeline(async function* () {
    for (const { header, file, start, length } of segments) {
      yield header;
      if (length > 0) yield* (await directory.file(file)).createReadStream({ start, end: start + length - 1 });
    }
  }, response);
}

function readRequest({ method, url = "", headers }: IncomingMessage): { job: string; maps: string[]; reducer: number } {
  if (method !== "GET") throw new Refused(405, "only GET is served");
  if (headers.name !== DIALECT.name || headers.version !== DIALECT.version) {
    throw new Refused(400, `only version ${DIALECT.version} of the ${DIALECT.name} shuffle is served`);
  }
  const query = new URLSearchParams(url.slice(url.indexOf("?") + 1));
  const [job, reducer] = [query.get("job") ?? "", query.get("reduce") ?? ""];
  const maps = query.getAll("map").flatMap((list) => list.split(","));
  if (
    !/^job_\d+_\d+$/.test(job) ||
    !/^\d{1,9}$/.test(reducer) ||
    maps.length === 0 ||
    !maps.every((map) => /^\w+$/.test(map))
  ) {
    throw new Refused(400, "give job, map and reduce");
  }
  return { job, maps, reducer: Number(reducer) };
}

/** The reducer signs the port and the address with the job's secret, and wants its signature signed in return. */
async function checkSignature(
  directory: ApplicationDirectory,
  { headers, socket, url }: IncomingMessage,
): Promise<string> {
  const token = await directory.read(SHUFFLE_TOKEN_FILE, 0, LARGEST_TOKEN_BYTES).catch(() => {
    throw new Refused(401, "the job has not used the shuffle on this node");
  });
  const { password } = readToken(new WritableReader(token));
  const sign = (text: string): string => createHmac("sha1", password).update(text).digest("base64");
  const expected = sign(`${socket.localPort}${url}`);
  const given = Buffer.from(String(headers.urlhash));
  if (given.length !== expected.length || !timingSafeEqual(given, Buffer.from(expected))) {
    throw new Refused(401, "the request is not signed with the job's secret");
  }
  return sign(expected);
}

async function findSegment(directory: ApplicationDirectory, map: string, reducer: number): Promise<Segment> {
  const file = join("output", map, "file.out");
  const entry = await directory.read(`${file}.index`, reducer * INDEX_ENTRY_BYTES, INDEX_ENTRY_BYTES);
  if (entry.length < INDEX_ENTRY_BYTES) throw new Refused(500, `${map} has no output for reducer ${reducer}`);
  const [start = 0, rawLength = 0, length = 0] = [0, 8, 16].map((at) => Number(entry.readBigUInt64BE(at)));
  return {
    header: Buffer.concat([writeCounted(map), ...[length, rawLength, reducer].map(writeVariable)]),
    file,
    start,
    length,
  };
}

/** Tasks write here and the agent may be root, so it reads only plain files of the directory's owner. */
class ApplicationDirectory {
  private readonly path: string;
  private readonly owner: number;

  static async open(path: string): Promise<ApplicationDirectory> {
    const stats = await lstat(path).catch(() => undefined);
    if (!stats?.isDirectory()) throw new Refused(401, "the job has not run on this node");
    return new ApplicationDirectory(path, stats.uid);
  }

  private constructor(path: string, owner: number) {
    this.path = path;
    this.owner = owner;
  }

  async file(name: string): Promise<FileHandle> {
    const handle = await open(join(this.path, name), constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
    const stats = await handle.stat();
    if (stats.isFile() && stats.uid === this.owner) return handle;
    await handle.close();
    throw new Refused(500, `${name} is not a file of the job's user`);
  }

  async read(name: string, position: number, length: number): Promise<Buffer> {
    const handle = await this.file(name);
    try {
      const { buffer, bytesRead } = await handle.read(Buffer.alloc(length), 0, length, position);
      return buffer.subarray(0, bytesRead);
    } finally {
      await handle.close();
    }
  }
}
