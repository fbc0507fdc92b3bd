import { extended } from "../acs/json.js";
import { PING, SESSION_END, SESSION_START, TURN_END, TURN_START } from "../acs/protocol.js";
import { ROOT_SPAN, type StepEvent, turnSpan } from "../model/event.js";
import type { Spawn } from "../model/fact.js";
import type { Container, Session, Turn } from "../model/session.js";
import type { Workbench } from "./workbench.js";

// Builds a session's tree of spans. Every parent that a step names leaves exactly once, whatever is missing.

const MAX_OPEN_TURNS = 32;

/** The memo that says that a turn's span has left. */
export const turnMemo = turnSpan;

/** The name of a step's own span, unless it has to take another. */
export const usualSpan = (pair: string): string => `step:${pair}`;

/** Makes sure that the session has a root span, and that it covers this time. */
export function touchRoot(session: Session, time: number, endTime = time): NonNullable<Session["root"]> {
  session.root ??= { time, endTime };
  return cover(session.root, time, endTime);
}

/** Sends a step on its way. Returns the name of the span that holds it. */
export function leave(bench: Workbench, event: StepEvent): string {
  const { key: span, method, time, endTime, request } = event;
  if (event.outcome === "rejected" || (method === PING && !event.failures)) {
    bench.emit(extended(event, { place: { name: span } }));
    return span;
  }
  const root = touchRoot(bench.session, time, endTime);
  const turnId = method === SESSION_START ? undefined : request?.turnId;
  const turn = turnId === undefined ? undefined : touchTurn(bench, turnId, time, endTime);
  const parent = turnId === undefined ? ROOT_SPAN : turnSpan(turnId);
  const opened = method === SESSION_START && !root.left ? root : method === TURN_START ? turn : undefined;

  const opens = opened !== undefined && request !== undefined && !opened.start;
  if (opens) opened.start = { ...event };
  else event.place = { name: span, parent };
  bench.emit(event);

  if (turn && method === TURN_END) turn.ended = true;
  if (request && method === SESSION_END) root.ended = true;
  if (turn?.ended && turn.start) closeTurn(bench, turn);
  if (root.ended && root.start) closeRoot(bench);
  return opens ? parent : span;
}

export function linkToSpawner(bench: Workbench, { spawner, time }: Spawn): void {
  const { session } = bench;
  if (session.spawner) return;
  session.spawner = spawner;
  if (session.root?.left) {
    bench.emit({ kind: "spawned", key: "spawned", sessionId: session.id, agentId: session.agentId, time, spawner });
  }
}

export const hasOpenSpans = ({ root, turns }: Session): boolean =>
  turns.length > 0 || (root !== undefined && !root.left);

export function closeOpenSpans(bench: Workbench): void {
  for (const turn of [...bench.session.turns]) closeTurn(bench, turn);
  closeRoot(bench);
}

function cover<Span extends Container>(span: Span, time: number, endTime: number): Span {
  span.time = Math.min(span.time, time);
  span.endTime = Math.max(span.endTime, endTime);
  return span;
}

/** Undefined if the turn's span has left. */
function touchTurn(bench: Workbench, id: string, time: number, endTime: number): Turn | undefined {
  const { turns } = bench.session;
  const open = turns.find((turn) => turn.id === id);
  if (open) return cover(open, time, endTime);
  if (bench.book.memos.has(turnMemo(id))) return undefined;
  if (turns[0] && turns.length >= MAX_OPEN_TURNS) closeTurn(bench, turns[0]);
  const turn = { id, time, endTime };
  turns.push(turn);
  return turn;
}

function closeTurn(bench: Workbench, turn: Turn): void {
  const { session } = bench;
  session.turns.splice(session.turns.indexOf(turn), 1);
  bench.remember(turnMemo(turn.id), "");
  bench.emit(extended(closing(session, turn, turnSpan(turn.id)), { turnId: turn.id }));
}

function closeRoot({ session, emit }: Workbench): void {
  const { root, spawner } = session;
  if (!root || root.left) return;
  emit(extended(closing(session, root, ROOT_SPAN), { failures: root.failures, spawner }));
  root.left = true;
  root.start = undefined;
  root.failures = undefined;
}

const closing = (session: Session, { time, endTime, start, ended }: Container, span: string) => ({
  kind: "closed" as const,
  key: `closed:${span}`,
  sessionId: session.id,
  agentId: session.agentId,
  time,
  endTime,
  ended: Boolean(ended),
  start,
});
