// An application is a job, and YARN's container number is Heddle's container id.
import { type ContainerId, type JobId, LARGEST_JOB_ID } from "../../../model/ids.ts";

/** YARN keeps an epoch above these bits of a container's number, and writes it apart. */
export const CONTAINER_SERIAL_BITS = 40;

export interface YarnId {
  /** The time at which the cluster was made, where YARN has its ResourceManager's start time. */
  cluster: number;
  job: JobId;
  attempt?: number;
  container?: ContainerId;
}

const padded = (value: number, digits: number): string => String(value).padStart(digits, "0");

export function applicationIdText(cluster: number, job: JobId): string {
  return `application_${cluster}_${padded(job, 4)}`;
}

export function attemptIdText(cluster: number, job: JobId, attempt: number): string {
  return `appattempt_${cluster}_${padded(job, 4)}_${padded(attempt, 6)}`;
}

export function containerIdText(cluster: number, job: JobId, attempt: number, container: ContainerId): string {
  const epoch = Math.floor(container / 2 ** CONTAINER_SERIAL_BITS);
  const serial = padded(container % 2 ** CONTAINER_SERIAL_BITS, 6);
  return `container_${epoch > 0 ? `e${padded(epoch, 2)}_` : ""}${cluster}_${padded(job, 4)}_${padded(attempt, 2)}_${serial}`;
}

const FORMS = {
  application: /^application_(?<cluster>\d{1,15})_(?<job>\d{1,10})$/,
  attempt: /^appattempt_(?<cluster>\d{1,15})_(?<job>\d{1,10})_(?<attempt>\d{1,9})$/,
  container:
    /^container_(?:e(?<epoch>\d{1,4})_)?(?<cluster>\d{1,15})_(?<job>\d{1,10})_(?<attempt>\d{1,9})_(?<serial>\d{1,13})$/,
};

/** Undefined for text that is not an id of that kind. */
export function parseYarnId(kind: keyof typeof FORMS, text: string): YarnId | undefined {
  const parts = FORMS[kind].exec(text)?.groups;
  if (!parts || Number(parts.job) > LARGEST_JOB_ID) return undefined;
  const id: YarnId = { cluster: Number(parts.cluster), job: Number(parts.job) };
  if (parts.attempt) id.attempt = Number(parts.attempt);
  if (parts.serial) id.container = Number(parts.epoch ?? 0) * 2 ** CONTAINER_SERIAL_BITS + Number(parts.serial);
  return id;
}
