import type { SessionDetail } from "../../../model/answers/sessions.js";
import { Badge, DecisionWord } from "../../components/badge.js";
import { Icon } from "../../components/icon.js";
import { Text } from "../../components/text.js";
import { count, duration, exactTime, plural } from "../../lib/format.js";
import { extent, place, type Range } from "../../lib/scale.js";
import { methodName, OUTCOME_TERMS, outcomeTerm, verdictTerm } from "../../lib/words.js";
import { FindingFlag } from "./finding-note.js";
import type { Row, StepRow, TurnRow } from "./rows.js";
import type { OutlineState } from "./use-outline.js";

const INDENT = 16;
const DEEPEST_INDENT = 8;

export const rowId = (index: number): string => `row-${index}`;

interface Props {
  row: Row;
  index: number;
  hasCursor: boolean;
  axis: Range;
  session: SessionDetail;
  outline: OutlineState;
  activate: (row: Row) => void;
}

export function WaterfallRow({ row, index, hasCursor, axis, session, outline, activate }: Props) {
  const step = row.kind === "step" ? row.step : undefined;
  const isFault = step !== undefined && outline.faultAt.has(step);
  const onClick = (event: MouseEvent) =>
    row.isOpen !== undefined && (event.target as Element).closest(".twisty") ? outline.toggle(row) : activate(row);
  return (
    // biome-ignore lint/a11y/useKeyWithClickEvents: the tree handles the keys
    // biome-ignore lint/a11y/useFocusableInteractive: the tree keeps the focus, and names this as its active descendant
    <div
      id={rowId(index)}
      class={`line ${row.kind}${hasCursor ? " cursor" : ""}${isFault ? " fault" : ""}`}
      role="treeitem"
      aria-level={row.depth + 1}
      aria-expanded={row.isOpen}
      aria-selected={outline.selected.some(({ key }) => key === row.key)}
      onClick={onClick}
    >
      <span class="name" style={{ paddingLeft: `${Math.min(row.depth, DEEPEST_INDENT) * INDENT}px` }}>
        <span class="twisty">{row.isOpen !== undefined && <Icon name={row.isOpen ? "down" : "right"} />}</span>
        {row.kind === "turn" ? <TurnName row={row} /> : <StepName {...{ row, session, outline }} />}
      </span>
      {step && (
        <>
          <span class="verdict">
            <DecisionWord decision={step.decision} />
          </span>
          <span class="outcome">
            <Badge term={outcomeTerm(step)} />
          </span>
          <span class="policy muted">
            {(step.rule_id ?? step.policy_id) && (
              <Text value={[step.policy_id, step.rule_id].filter(Boolean).join(" / ")} />
            )}
          </span>
        </>
      )}
      <Bar row={row} axis={axis} />
    </div>
  );
}

const TurnName = ({ row }: { row: TurnRow }) => (
  <>
    <b>Turn {count(row.number)}</b>
    <span class="muted">{plural(row.steps, "step")}</span>
    {row.attention > 0 && (
      <span class="warn toned">
        <Icon name="warn" /> {count(row.attention)} to look at
      </span>
    )}
  </>
);

function StepName({ row, session, outline }: { row: StepRow } & Pick<Props, "session" | "outline">) {
  const { step } = row;
  const fault = outline.faultAt.get(step);
  const subagent = row.subagent && session.subagents.find(({ session_id }) => session_id === row.subagent);
  const subject = subagent ? subagent.agent_id : step.tool;
  return (
    <>
      <span class={subject ? "method muted" : "method"}>
        <Text value={methodName(step.method)} />
      </span>
      {subject && <Text value={subject} mono />}
      <span class="marks">
        {subagent && subagent.verdict !== "verified" && <Badge term={verdictTerm(subagent.verdict)} />}
        <FindingFlag findings={step.findings} />
        {fault && (
          <span class={`badge solid ${verdictTerm(fault.verdict).tone}`} title={fault.code}>
            {row.key === outline.firstFault?.key ? "First fault" : "Fault"}
          </span>
        )}
      </span>
    </>
  );
}

function Bar({ row, axis }: { row: Row; axis: Range }) {
  const [from, to] = row.range;
  const [start, end] = [place(from, axis), place(to, axis)];
  const tone = row.kind === "step" && row.step.outcome !== "decided" ? OUTCOME_TERMS[row.step.outcome].tone : "";
  // The label goes on whichever side has room for it.
  const side = end <= 75 ? { left: `${end}%` } : start >= 25 ? { right: `${100 - start}%` } : undefined;
  return (
    <span class="time" title={`${exactTime(from)} UTC, for ${duration(to - from)}`}>
      <i class={`bar ${tone}`} style={extent(row.range, axis)} />
      {to > from && side && (
        <span class="length" style={side}>
          {duration(to - from)}
        </span>
      )}
    </span>
  );
}
