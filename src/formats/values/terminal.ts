import { z } from "zod";
import { LARGEST_TERMINAL_SIDE } from "../../model/terminal.ts";

const side = z.int().min(1).max(LARGEST_TERMINAL_SIDE);

export const terminalSizeSchema = z.object({ rows: side, columns: side });
