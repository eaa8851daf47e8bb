import { z } from "zod";
import { principalSchema } from "./access.ts";
import type { Operations } from "./operation.ts";
import { pulseSchema, troubleSchema } from "./pulse-schemas.ts";

const sessionSchema = z.object({ principal: principalSchema.optional() }).meta({ id: "Session" });

/** The console's files hold no data, so anyone may have them. Every path below it gets the one page. */
const page = { method: "GET", summary: "The console", access: "anyone", response: "text/html; charset=utf-8" } as const;
const file = { method: "GET", summary: "A file of the console", access: "anyone" } as const;

export const consoleOperations = {
  getSession: {
    method: "GET",
    path: "/v1/session",
    summary: "Who is signed in to the console, if anyone",
    access: "anyone",
    response: sessionSchema,
  },
  signIn: {
    method: "POST",
    path: "/v1/session",
    summary: "Sign in to the console, with a token or with the code of a link",
    access: "anyone",
    body: z.strictObject({ token: z.string().max(1024).optional(), code: z.string().max(1024).optional() }),
    response: sessionSchema,
  },
  signOut: {
    method: "DELETE",
    path: "/v1/session",
    summary: "Sign out of the console",
    access: "anyone",
    response: sessionSchema,
  },
  streamPulse: {
    method: "GET",
    path: "/v1/pulse",
    summary: "The cluster at a glance, as server-sent events every few seconds",
    access: "reader",
    response: "text/event-stream",
    events: { pulse: pulseSchema, trouble: troubleSchema },
  },
  getHome: { ...page, path: "/" },
  getConsole: { ...page, path: "/console" },
  getConsolePage: { ...page, path: "/console/*" },
  getConsoleScript: { ...file, path: "/console.js", response: "text/javascript" },
  getConsoleStyle: { ...file, path: "/console.css", response: "text/css" },
  getConsoleIcon: { ...file, path: "/console.svg", response: "image/svg+xml" },
} as const satisfies Operations;
