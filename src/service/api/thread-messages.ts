import { deserialize, serialize } from "node:v8";
import type { OutsideCheckpoint } from "../../app/checkpoint-file.js";
import type { Config } from "../../app/config/schema.js";
import type { BundleCaveat } from "../../model/answers/caveats.js";
import type { Verification } from "../../model/answers/evidence.js";
import { UserError } from "../../model/errors.js";

export interface Jobs {
  verify: { input: { config: Config; sessionId: string; outside: OutsideCheckpoint[] }; result: Verification };
  bundle: {
    input: { config: Config; sessionId: string; subagents: boolean; partial: boolean; fd: number };
    result: { sessionIds: string[]; bytes: number; sha256: string; caveats: BundleCaveat[] };
  };
}

/** An error, as far as the other thread acts on it. One with a `status` is a refusal. */
export interface Trouble {
  name: string;
  message: string;
  code?: string;
  severity?: string;
  status?: number;
}

export type ToThread =
  | { [Name in keyof Jobs]: { job: Name; input: Jobs[Name]["input"] } }[keyof Jobs]
  | { query: number; rows: unknown[] }
  | { query: number; trouble: Trouble };

export type FromThread =
  { query: number; text: string; values?: unknown[] } | { result: unknown } | { trouble: Trouble };

export const troubleOf = (error: Error): Trouble => ({
  ...error,
  name: error instanceof UserError ? UserError.name : error.name,
  message: error.message,
});
export const errorOf = (trouble: Trouble): Error =>
  Object.assign(trouble.name === UserError.name ? new UserError() : new Error(), trouble);

// Unlike postMessage alone, these keep a Buffer a Buffer.
export const pack = (message: ToThread | FromThread): Uint8Array => serialize(message);
export const unpack = <Message extends ToThread | FromThread>(bytes: Uint8Array): Message => deserialize(bytes);
