// How an agent asks the gateways. It speaks under its own subject, which is what identifies it. Every gateway answers,
// each question is safe to repeat, and the first answer counts.
import { randomUUID } from "node:crypto";
import type { NodeName } from "../../model/ids.ts";
import { packVersioned, unpackVersioned } from "../../protocol/codec.ts";
import type { Subjects } from "../../protocol/layout.ts";
import type { Bus, Cancel } from "../../runtime/ports.ts";
import { asRpcError, type Exception, RpcError } from "./rpc/exceptions.ts";

const RESEND_MS = 2000;
const MOST_SENDS = 15;

export interface Questions {
  /** Of a node token for the asking node, and of no other token. */
  password: { question: { identifier: Uint8Array }; answer: Uint8Array };
  /** A call of the node protocol, on a connection that proved the token. */
  call: { question: { identifier: Uint8Array; method: string; request: Uint8Array }; answer: Uint8Array };
  /** Which of these applications are over. */
  ended: { question: { applications: string[] }; answer: string[] };
}
type Topic = keyof Questions;
export type Answerers = {
  [T in Topic]: (question: Questions[T]["question"], node: NodeName) => Promise<Questions[T]["answer"]>;
};

interface Asked<T extends Topic = Topic> {
  id: string;
  topic: T;
  question: Questions[T]["question"];
}

interface Answered {
  id: string;
  answer?: unknown;
  error?: { exception: Exception; message: string };
}

function readRelayed<T extends object>(bytes: Uint8Array): T | undefined {
  try {
    return unpackVersioned<T>(Uint8Array.from(bytes));
  } catch {
    return undefined;
  }
}

export function answerAgents(bus: Bus, subjects: Subjects, answerers: Answerers): Cancel {
  const answer = async <T extends Topic>({ topic, question }: Asked<T>, node: NodeName) =>
    answerers[topic](question, node);
  return bus.subscribe(subjects.yarnQuestions(), async (bytes, subject) => {
    const asked = readRelayed<Asked>(bytes);
    if (typeof asked?.topic !== "string" || !Object.hasOwn(answerers, asked.topic)) return;
    const node = subjects.publisher(subject);
    const answered: Answered = { id: asked.id };
    try {
      answered.answer = await answer(asked, node);
    } catch (error) {
      const { exception, message } = asRpcError(error);
      // Another gateway may do better, and the agent asks again.
      if (exception === "retriable") return;
      answered.error = { exception, message };
    }
    bus.publish(subjects.yarnAnswers(node), packVersioned(answered));
  });
}

export class Relay {
  readonly close: Cancel;
  private readonly publish: (asked: Asked) => void;
  private readonly waiting = new Map<string, (answered: Answered) => void>();

  constructor(bus: Bus, subjects: Subjects, node: NodeName) {
    this.publish = (asked) => bus.publish(subjects.yarnQuestions(node), packVersioned(asked));
    this.close = bus.subscribe(subjects.yarnAnswers(node), (bytes) => {
      const answered = readRelayed<Answered>(bytes);
      if (answered) this.waiting.get(answered.id)?.(answered);
    });
  }

  ask<T extends Topic>(topic: T, question: Questions[T]["question"]): Promise<Questions[T]["answer"]> {
    const id = randomUUID();
    return new Promise((resolve, reject) => {
      let sends = 0;
      const settle = ({ answer, error }: Answered): void => {
        clearInterval(timer);
        this.waiting.delete(id);
        if (error) reject(new RpcError(error.exception, error.message));
        else resolve(answer as Questions[T]["answer"]);
      };
      const send = (): void => {
        if (sends++ < MOST_SENDS) this.publish({ id, topic, question });
        else settle({ id, error: { exception: "retriable", message: "no gateway with --yarn-rpc answers this node" } });
      };
      const timer = setInterval(send, RESEND_MS).unref();
      this.waiting.set(id, settle);
      send();
    });
  }
}
