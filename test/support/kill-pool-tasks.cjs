// Preloaded into `heddle up`. The pool's first thread exits with a task in hand, and its second one throws.
const { appendFileSync, readFileSync } = require("node:fs");
const { isMainThread, MessagePort } = require("node:worker_threads");

const KILLS = "pool-kills";
const { postMessage } = MessagePort.prototype;

function postOrDie(message, ...rest) {
  const isResult = message?.taskId !== undefined && "result" in message;
  const kills = isResult ? readFileSync(KILLS, "utf8").split("\n").length - 1 : undefined;
  if (!isResult || kills >= 2) return postMessage.call(this, message, ...rest);
  appendFileSync(KILLS, "killed\n");
  if (kills === 0) process.exit(1);
  throw new Error("crashed by the test");
}

if (isMainThread) appendFileSync(KILLS, "");
else MessagePort.prototype.postMessage = postOrDie;
