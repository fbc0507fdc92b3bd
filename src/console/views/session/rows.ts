import { SUBAGENT_START } from "../../../acs/protocol.js";
import type { Step } from "../../../model/answers/steps.js";
import type { Range } from "../../lib/scale.js";

interface Placed {
  /** Stays the same as more steps are loaded, and as other rows fold. */
  key: string;
  parent?: string;
  depth: number;
  /** A call lasts until its result or approval, a subagent until it stops, and a turn until its last step. */
  range: Range;
  /** Absent when nothing can be under it. */
  isOpen?: boolean;
}

export interface StepRow extends Placed {
  kind: "step";
  step: Step;
  needsAttention: boolean;
  /** The session that it starts. */
  subagent?: string;
}

export interface TurnRow extends Placed {
  kind: "turn";
  id: string;
  number: number;
  steps: number;
  /** How many of its steps need attention. */
  attention: number;
}

export type Row = StepRow | TurnRow;

export interface Outline {
  stepsOf: (sessionId: string) => Step[];
  openSubagents: ReadonlySet<string>;
  needsAttention: (step: Step) => boolean;
  /** A turn is listed if any of its steps is. */
  isShown: (step: Step) => boolean;
}

export const isTroubled = ({ outcome, findings, signature }: Step): boolean =>
  outcome !== "decided" || findings.length > 0 || signature === "invalid";

export const matches = (step: Step, lowerCaseText: string): boolean =>
  [step.method, step.tool, step.request_id, step.decision, step.outcome, step.policy_id, step.rule_id]
    .concat(step.findings.map(({ rule }) => rule))
    .some((value) => value?.toLowerCase().includes(lowerCaseText));

/** A step that names no turn, as a failure report does not, belongs to the turn that is on both sides of it. */
function turnIds(steps: Step[]): (string | null)[] {
  const ids = steps.map(({ turn_id }) => turn_id);
  let lastNamed = 0;
  for (const [index, id] of ids.entries()) {
    if (id === null) continue;
    if (ids[lastNamed] === id) ids.fill(id, lastNamed, index);
    lastNamed = index;
  }
  return ids;
}

/** Indexes of steps: a turn's together, in the place of its first, and any other step alone. */
function byTurn(steps: Step[]): number[][] {
  const groups: number[][] = [];
  const turns = new Map<string | null, number[]>();
  for (const [index, id] of turnIds(steps).entries()) {
    const group = turns.get(id) ?? [];
    if (group.length === 0) groups.push(group);
    group.push(index);
    if (id !== null) turns.set(id, group);
  }
  return groups;
}

/** When each call got its result or its approval, and each subagent stopped, by the id that they refer to. */
function endings(steps: Step[]): Map<string | null, number> {
  const ends = new Map<string | null, number>();
  for (const { method, ref, at, type } of steps) {
    if (type === "step" && ref !== null && method !== SUBAGENT_START) ends.set(ref, Date.parse(at));
  }
  return ends;
}

export const widest = (ranges: Range[]): Range =>
  ranges.reduce((all, one) => [Math.min(all[0], one[0]), Math.max(all[1], one[1])], ranges[0] ?? [0, 0]);

/** The waterfall with every turn open, from top to bottom. */
export function layOut(rootId: string, { stepsOf, openSubagents, needsAttention, isShown }: Outline): Row[] {
  const rows: Row[] = [];
  // Agents write these references, so they may form a ring, or name one session many times.
  const placed = new Set([rootId]);

  function addSession(sessionId: string, under?: Row) {
    const steps = stepsOf(sessionId);
    const ends = endings(steps);
    const within = (parent: Row | undefined, name: string) => ({
      key: `${under?.key ?? ""}/${name}`,
      parent: parent?.key,
      depth: parent ? parent.depth + 1 : 0,
    });
    const subagentOf = ({ method, ref }: Step) => (method === SUBAGENT_START && ref !== null ? ref : undefined);
    const rangeOf = (step: Step): Range => {
      const from = Date.parse(step.at);
      return [from, Math.max(from + (step.elapsed_ms ?? 0), ends.get(subagentOf(step) ?? step.request_id) ?? from)];
    };

    function addStep(step: Step, index: number, range: Range, parent?: Row) {
      const started = subagentOf(step);
      const subagent = started === undefined || placed.has(started) ? undefined : started;
      const isOpen = subagent === undefined ? undefined : openSubagents.has(subagent);
      if (!isOpen && !isShown(step)) return;
      const { key, depth } = within(parent, `${index}`);
      const attention = needsAttention(step);
      const row: StepRow = {
        kind: "step",
        key,
        parent: parent?.key,
        depth,
        range,
        isOpen,
        step,
        subagent,
        needsAttention: attention,
      };
      rows.push(row);
      if (subagent === undefined) return;
      placed.add(subagent);
      if (isOpen) addSession(subagent, row);
    }

    let turns = 0;
    for (const indexes of byTurn(steps)) {
      const members = indexes.map((index) => steps[index] as Step);
      const ranges = members.map(rangeOf);
      const id = members[0]?.turn_id ?? undefined;
      const turn: TurnRow | undefined =
        id === undefined
          ? undefined
          : {
              kind: "turn",
              ...within(under, `turn${indexes[0]}`),
              range: widest(ranges),
              isOpen: true,
              id,
              number: ++turns,
              steps: members.length,
              attention: members.filter(needsAttention).length,
            };
      if (turn) rows.push(turn);
      for (const [at, step] of members.entries())
        addStep(step, indexes[at] as number, ranges[at] as Range, turn ?? under);
      if (turn && rows.at(-1) === turn) rows.pop();
    }
  }

  addSession(rootId);
  return rows;
}

/** The rows that are left when some turns are closed. */
export function fold(rows: Row[], closedTurns: ReadonlySet<string>): Row[] {
  if (closedTurns.size === 0) return rows;
  const left: Row[] = [];
  let hiddenBelow = Number.POSITIVE_INFINITY;
  for (const row of rows) {
    if (row.depth > hiddenBelow) continue;
    const isClosed = closedTurns.has(row.key);
    hiddenBelow = isClosed ? row.depth : Number.POSITIVE_INFINITY;
    left.push(isClosed ? { ...row, isOpen: false } : row);
  }
  return left;
}

/** The keys of the rows that a row is under. */
export function ancestors(rows: Row[], row: Row): string[] {
  const keys: string[] = [];
  for (let at = rows.indexOf(row), wanted = row.parent; wanted !== undefined && at >= 0; at--) {
    if (rows[at]?.key !== wanted) continue;
    keys.push(wanted);
    wanted = rows[at]?.parent;
  }
  return keys;
}

export const wantsAttention = (row: Row): row is StepRow => row.kind === "step" && row.needsAttention;

/** The next step that needs attention, forward or back, starting over at the end. */
export function nextAttention(rows: Row[], fromKey: string | undefined, direction: 1 | -1): StepRow | undefined {
  const from = rows.findIndex(({ key }) => key === fromKey);
  const ring = [...rows.slice(from + 1), ...rows.slice(0, from + 1)].filter(wantsAttention);
  return direction === 1 ? ring[0] : (ring.findLast(({ key }) => key !== fromKey) ?? ring[0]);
}
