import { getSystemErrorMap } from "node:util";
import { reasonOf, UserError } from "../../model/errors.js";
import { printable } from "../../model/text.js";

/** One line that names the file, without the error code and system call that Node's message would add. */
export function unreadable(path: string, error: unknown): UserError {
  const { code, errno } = error as NodeJS.ErrnoException;
  const reason = code?.startsWith("Z_")
    ? `damaged gzip data (${reasonOf(error)})`
    : (getSystemErrorMap().get(errno ?? 0)?.[1] ?? reasonOf(error));
  return new UserError(printable(`Cannot read ${path}: ${code === "EISDIR" ? "it is a folder" : reason}`));
}
