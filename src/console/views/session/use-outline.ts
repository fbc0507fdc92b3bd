import { useEffect, useMemo, useState } from "preact/hooks";
import type { Step } from "../../../model/answers/steps.js";
import { hrefWith, navigate, setParams } from "../../lib/navigation.js";
import type { Params } from "../../lib/route.js";
import {
  ancestors,
  fold,
  isTroubled,
  layOut,
  matches,
  nextAttention,
  type Row,
  type StepRow,
  wantsAttention,
} from "./rows.js";
import { type Fault, isSelected, placeFaults, readIds, selecting, writeIds } from "./selection.js";
import { useSteps } from "./use-steps.js";

/** The row that the keyboard is on. Each new value scrolls into view: to the middle, if it is a leap. */
export interface Cursor {
  key: string;
  isLeap?: boolean;
}

export type OutlineState = ReturnType<typeof useOutline>;

/** A session's waterfall: its rows, and the ways to move through them. */
export function useOutline(rootId: string, params: Params, faults: Fault[] | undefined) {
  const openSubagents = useMemo(() => readIds(params.open).add(params.in ?? rootId), [params.open, params.in, rootId]);
  const loading = useSteps([...new Set([rootId, ...openSubagents])]);
  const { sessions } = loading;
  const rootSteps = sessions.get(rootId)?.steps;
  const faultAt = useMemo(() => placeFaults(faults ?? [], rootSteps ?? []), [faults, rootSteps]);

  const allRows = useMemo(() => {
    const needsAttention = (step: Step) => isTroubled(step) || faultAt.has(step);
    const text = params.q?.trim().toLowerCase();
    return layOut(rootId, {
      stepsOf: (id) => sessions.get(id)?.steps ?? [],
      openSubagents,
      needsAttention,
      isShown: (step) =>
        faultAt.has(step) || ((params.show !== "attention" || needsAttention(step)) && (!text || matches(step, text))),
    });
  }, [rootId, sessions, openSubagents, faultAt, params.q, params.show]);

  const [closedTurns, setClosedTurns] = useState<ReadonlySet<string>>(new Set());
  const rows = useMemo(() => fold(allRows, closedTurns), [allRows, closedTurns]);
  const attention = useMemo(() => allRows.filter(wantsAttention), [allRows]);
  const [cursor, setCursor] = useState<Cursor>();

  function reveal(row: Row | undefined) {
    if (!row) return;
    const above = ancestors(allRows, row);
    if (above.some((key) => closedTurns.has(key))) setClosedTurns(without(closedTurns, above));
    setCursor({ key: row.key, isLeap: true });
  }
  const rowsWhere = (test: (step: Step) => boolean) =>
    allRows.filter((row): row is StepRow => row.kind === "step" && test(row.step));
  const selected = useMemo(() => rowsWhere((step) => isSelected(step, params, rootId)), [allRows, params, rootId]);
  const firstFault = useMemo(
    () => (faults?.[0] ? rowsWhere((step) => faultAt.get(step) === faults[0])[0] : undefined),
    [allRows, faultAt, faults],
  );

  // Both run once their row has been loaded, which in a long session may be many pages later.
  useEffect(() => {
    if (!selected.some(({ key }) => key === cursor?.key)) reveal(selected[0]);
  }, [selected[0]?.key]);
  useEffect(() => reveal(firstFault), [firstFault?.key, faults]);

  const hrefOf = ({ step }: StepRow) =>
    hrefWith({ ...selecting(step, rootId), open: writeIds(without(openSubagents, [rootId])) });
  const select = (row: StepRow) => navigate(hrefOf(row));

  return {
    ...loading,
    rows,
    attention,
    cursor,
    setCursor,
    selected,
    faultAt,
    firstFault,
    reveal,
    hrefOf,
    select,
    hasClosedTurns: closedTurns.size > 0,
    foldAll: (close: boolean) =>
      setClosedTurns(new Set(close ? allRows.filter(({ kind }) => kind === "turn").map(({ key }) => key) : [])),
    toggle(row: Row) {
      if (row.kind === "turn") {
        setClosedTurns(row.isOpen ? new Set(closedTurns).add(row.key) : without(closedTurns, [row.key]));
      } else if (row.subagent !== undefined) {
        const open = without(new Set(openSubagents).add(row.subagent), row.isOpen ? [rootId, row.subagent] : [rootId]);
        const leavesSelection = row.isOpen && params.in === row.subagent;
        setParams({ open: writeIds(open), ...(leavesSelection && selecting(row.step, rootId)) }, { replace: true });
      }
    },
    jump(direction: 1 | -1) {
      const row = nextAttention(allRows, cursor?.key, direction);
      reveal(row);
      if (row) select(row);
    },
  };
}

const without = (all: ReadonlySet<string>, gone: string[]) => new Set([...all].filter((item) => !gone.includes(item)));
