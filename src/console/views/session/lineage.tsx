import type { StepDetail } from "../../../model/answers/step-detail.js";
import { Text } from "../../components/text.js";
import { hrefWith } from "../../lib/navigation.js";
import { stepName } from "../../lib/words.js";

const INDENT = 14;
const DEEPEST_INDENT = 5;

/** The step's own provenance first, and then what that derives from, a level at a time. */
export function LineageView({ detail: { lineage, attempts, request_id: ownId } }: { detail: StepDetail }) {
  const { nodes, missing, truncated } = lineage;
  const cited = new Set(attempts.flatMap(({ verdict }) => verdict?.cited_provenance_ids ?? []));
  if (nodes.length === 0 && !truncated) return <p class="muted">No provenance is recorded for this step.</p>;
  return (
    <>
      <ol class="lineage">
        {nodes.map((node, index) => (
          <li key={index} style={{ marginLeft: `${Math.min(node.depth, DEEPEST_INDENT) * INDENT}px` }}>
            <div class="row">
              <b>
                <Text value={node.origin ?? "unknown origin"} />
              </b>
              <span class="muted">
                <Text value={node.provenance_id} mono />
              </span>
              {node.provenance_id !== null && cited.has(node.provenance_id) && (
                <span class="badge info">Cited by the decision</span>
              )}
            </div>
            {node.source_id && <Text value={node.source_id} mono wrap />}
            {node.derived_from.length > 0 && (
              <div class="muted">
                <Text value={`derived from ${node.derived_from.join(", ")}`} wrap />
              </div>
            )}
            {node.request_id !== null && node.request_id !== ownId && (
              <a href={hrefWith({ step: node.request_id })}>
                <Text value={`came in with ${stepName(node)}`} />
              </a>
            )}
          </li>
        ))}
      </ol>
      {missing.length > 0 && (
        <p class="notice warn">
          Not found: <Text value={missing.join(", ")} mono wrap />
        </p>
      )}
      {truncated && <p class="muted">The search stopped at its limit, so the lineage may go further back.</p>}
    </>
  );
}
