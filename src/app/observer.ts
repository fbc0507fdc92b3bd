import type { Committed } from "./commit.js";

/** Work that is tried again until it succeeds. */
export const TASKS = ["write", "anchor", "sweep"] as const;
export type Task = (typeof TASKS)[number];

/** Is told what one worker does. Its methods are quick, and never throw. */
export interface Observer {
  committed(committed: Committed, seconds: number): void;
  failed(task: Task): void;
}
