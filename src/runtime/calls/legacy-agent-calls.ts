/**
 * Lets a gateway answer the agents of release 0.1, which call it in two wire forms of their own. Each question is handed
 * to the call server as an ordinary call, and its reply is put back into the old form. Gateways are upgraded before
 * agents, so nothing needs the reverse. This file, and the `legacy` subjects, can go with support for that release.
 */
import { isRefusal } from "../../model/errors.ts";
import { packVersioned, unpackVersioned } from "../../protocol/codec.ts";
import type { Subjects } from "../../protocol/layout.ts";
import type { Bus, Cancel } from "../ports.ts";
import type { CallServer } from "./call-server.ts";

type Fields = Record<string, unknown>;

interface WireForm {
  questions: string;
  answers(node: string): string;
  /** Undefined for a message that is no question. */
  callOf(question: Fields): { method: string; request: unknown } | undefined;
  answerOf(result: Fields): Fields;
}

/** Input files and logs. `address` is this gateway's id, or the name that all gateways share. */
export function serveLegacyAsks(bus: Bus, subjects: Subjects, server: CallServer, address: string, id: string): Cancel {
  return translate(bus, subjects, server, {
    questions: subjects.legacyAsks(address),
    answers: (node) => subjects.legacyAnswers(node),
    callOf: ({ kind, method, request }) =>
      kind === "ask" && typeof method === "string" ? { method, request } : undefined,
    answerOf: (result) => ({ gateway: id, result }),
  });
}

/** YARN's node protocol, whose topics are now the methods `yarn.<topic>`. */
export function serveLegacyYarnQuestions(bus: Bus, subjects: Subjects, server: CallServer): Cancel {
  return translate(bus, subjects, server, {
    questions: subjects.legacyYarnQuestions(),
    answers: (node) => subjects.legacyYarnAnswers(node),
    callOf: ({ topic, question }) =>
      typeof topic === "string" ? { method: `yarn.${topic}`, request: question } : undefined,
    answerOf: (result) =>
      isRefusal(result) ? { error: { exception: result.exception ?? "refused", message: result.message } } : result,
  });
}

function translate(bus: Bus, subjects: Subjects, server: CallServer, form: WireForm): Cancel {
  return bus.subscribe(form.questions, (bytes, subject) => {
    const question = read(bytes);
    const call = question && form.callOf(question);
    if (!call || typeof question.id !== "string") return;
    const node = subjects.publisher(subject);
    const replyTo = form.answers(node);
    server.dispatch({ ...call, caller: node, id: 0, ticket: undefined, replyTo, node }, (result) =>
      bus.publish(replyTo, packVersioned({ id: question.id, ...form.answerOf(result as Fields) })),
    );
  });
}

function read(bytes: Uint8Array): Fields | undefined {
  try {
    return unpackVersioned<Fields>(bytes);
  } catch {
    return undefined;
  }
}
