import type { Finding } from "../../../model/answers/findings.js";
import { Badge } from "../../components/badge.js";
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
