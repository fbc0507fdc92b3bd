import type { Finding } from "../../../model/answers/findings.js";
import type { Step } from "../../../model/answers/steps.js";
import { SEVERITIES } from "../../../model/event.js";
import { Badge } from "../../components/badge.js";
import { Icon } from "../../components/icon.js";
import { Text } from "../../components/text.js";
import { count } from "../../lib/format.js";
import { SEVERITY_TERMS } from "../../lib/words.js";

export const FindingNote = ({ finding, href }: { finding: Finding; href?: string }) => (
  <li class="finding">
    <div class="row">
      <Badge term={SEVERITY_TERMS[finding.severity]} />
      <code class="muted">{finding.rule}</code>
      {finding.count > 1 && <span class="muted">{count(finding.count)} times</span>}
    </div>
    <b>{href ? <a href={href}>{finding.title}</a> : finding.title}</b>
    <Text value={finding.description} wrap />
    <p class="muted">Next: {finding.advice}</p>
  </li>
);

/** The worst of a step's findings, and how many more it has. */
export function FindingFlag({ findings }: Pick<Step, "findings">) {
  const [worst, ...others] = findings.toSorted(
    (a, b) => SEVERITIES.indexOf(b.severity) - SEVERITIES.indexOf(a.severity),
  );
  if (!worst) return null;
  return (
    <span
      class={`badge ${SEVERITY_TERMS[worst.severity].tone}`}
      title={findings.map(({ rule, severity }) => `${rule} (${severity})`).join(", ")}
    >
      <Icon name="flag" />
      <span class="rule">{worst.rule}</span>
      {others.length > 0 && <span class="rule">+{others.length}</span>}
    </span>
  );
}
