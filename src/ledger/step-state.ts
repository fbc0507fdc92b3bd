import { turnSpan } from "../model/event.js";
import type { Attempt, Claims, Pair, StepRow, Waiting } from "../model/pair.js";

// What the worker needs of a pair beyond its rows. The usual step packs into `marks`: a byte of flags, the start of
// its head, and its marks. Whatever does not fit that shape is JSON in `state`.

const REQUEST = 1;
const ANSWER = 2;
const HEAD = 4;
const STREAM = 8;
const ENTRIES = 16;
const RAN = 32;
const BLOCKED = 64;
const TURN_SPAN = 128;

const MARK = /^[\w-]{16}$/;
const MARKS = /.{16}/g;
const HEAD_MARK = /^#[0-9a-f]{20}$/;
const HEAD_BYTES = 10;

type Own = Omit<Attempt, keyof StepRow | "traits">;

interface State extends Partial<Own> {
  resendMarks?: string[];
  claims?: Claims;
  waiting?: Waiting[];
}

export interface Packed {
  marks: Buffer;
  state: string | undefined;
}

/** The first row also holds what belongs to the whole pair. */
export function packState(pair: Pair, index: number): Packed {
  const attempt = pair.attempts[index];
  const state: State = { span: attempt?.span, suspect: attempt?.suspect, otherStreams: attempt?.otherStreams };
  let [flags, head, marks] = [attempt?.hasEntries ? ENTRIES : 0, "", ""];
  if (attempt?.turnId !== undefined && state.span === turnSpan(attempt.turnId))
    [flags, state.span] = [flags | TURN_SPAN, undefined];
  const add = (name: "requestMark" | "answerMark" | "placeMark", flag: number) => {
    const mark = attempt?.[name];
    if (mark === undefined) return;
    if (MARK.test(mark)) [flags, marks] = [flags | flag, marks + mark];
    else if (name === "placeMark" && HEAD_MARK.test(mark)) [flags, head] = [flags | HEAD, mark.slice(1)];
    else state[name] = mark;
  };
  add("requestMark", REQUEST);
  add("answerMark", ANSWER);
  add("placeMark", STREAM);
  if (index === 0) {
    if (pair.resendMarks.every((mark) => MARK.test(mark))) marks += pair.resendMarks.join("");
    else state.resendMarks = pair.resendMarks;
    state.waiting = pair.waiting;
    const result = soleResult(pair);
    if (result) flags |= result === "ran" ? RAN : BLOCKED;
    else state.claims = pair.claims;
  }
  const start = 1 + head.length / 2;
  const bytes = Buffer.allocUnsafe(start + (marks.length * 3) / 4);
  bytes[0] = flags;
  bytes.write(head, 1, "hex");
  bytes.write(marks, start, "base64url");
  const isEmpty = Object.values(state).every((value) => value === undefined);
  return { marks: bytes, state: isEmpty ? undefined : JSON.stringify(state) };
}

/** `about` describes a pair that has no accepted request, so once one has its answer, a result alone need be kept. */
function soleResult({ claims, attempts, rows }: Pair): Claims["result"] {
  if (!claims?.result || attempts[0]?.answerMark === undefined || rows[0]?.outcome === "rejected") return undefined;
  if (claims.about.decision || claims.about.errorCode !== undefined) return undefined;
  const isAlone = Object.entries(claims).every(([name, value]) => name === "about" || name === "result" || !value);
  return isAlone ? claims.result : undefined;
}

/** Gives the pair what is its own, and returns what is the attempt's, if the row has one. */
export function unpackState(packed: Packed, pair: Pair, row: StepRow): Own | undefined {
  const { requestId, time, record, turnId = "" } = row;
  const { resendMarks, claims, waiting, ...own }: State = packed.state === undefined ? {} : JSON.parse(packed.state);
  const flags = packed.marks[0] ?? 0;
  const start = flags & HEAD ? 1 + HEAD_BYTES : 1;
  const marks: string[] = packed.marks.toString("base64url", start).match(MARKS) ?? [];
  if (flags & REQUEST) own.requestMark = marks.shift();
  if (flags & ANSWER) own.answerMark = marks.shift();
  if (flags & STREAM) own.placeMark = marks.shift();
  if (flags & HEAD) own.placeMark = `#${packed.marks.toString("hex", 1, start)}`;
  if (flags & ENTRIES) own.hasEntries = true;
  if (flags & TURN_SPAN) own.span = turnSpan(turnId);
  pair.resendMarks.push(...(resendMarks ?? marks));
  if (flags & (RAN | BLOCKED))
    pair.claims = { about: { requestId, time, record }, result: flags & RAN ? "ran" : "blocked" };
  else if (claims) pair.claims = claims;
  if (waiting) pair.waiting = waiting;
  const { requestMark } = own;
  return requestMark === undefined ? undefined : { ...own, requestMark };
}
