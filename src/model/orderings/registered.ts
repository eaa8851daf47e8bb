// Every ordering that a queue file may name. One line here registers one.
export { fair } from "./fair.ts";
export { fifo } from "./fifo.ts";
export { shortest } from "./shortest.ts";
export { usage } from "./usage.ts";
