import type { ComponentChildren } from "preact";
import { TOOL_CALL_REQUEST, TOOL_CALL_RESULT } from "../../../acs/protocol.js";
import type { StepDetail } from "../../../model/answers/step-detail.js";
import type { Step } from "../../../model/answers/steps.js";
import { DecisionWord } from "../../components/badge.js";
import { Icon } from "../../components/icon.js";
import { Facts } from "../../components/layout.js";
import { Text } from "../../components/text.js";
import { api } from "../../lib/api.js";
import { count, duration, exactTime, inWords, SECOND } from "../../lib/format.js";
import { hrefWith } from "../../lib/navigation.js";
import { useLoad } from "../../lib/use-load.js";
import { OUTCOME_TERMS, type Tone } from "../../lib/words.js";
import { Content } from "./content.js";

const MOST_PARTS = 20;

interface Props {
  /** A call, the requests that submitted it again, and their results. */
  steps: Step[];
  /** The request that the panel is open on, and what the panel has loaded of it. */
  shownId?: string;
  known?: StepDetail;
}

/** One action from its request to its result. */
export function Story({ steps, shownId, known }: Props) {
  const calls = steps.filter(({ method, type }) => method !== TOOL_CALL_RESULT && type === "step");
  const last = calls.at(-1);
  const hasResult = steps.some(({ method }) => method === TOOL_CALL_RESULT);
  const titleOf = (step: Step) => {
    if (step.method === TOOL_CALL_RESULT) return "Result";
    if (step.attempt > 0) return "Request id used again";
    if (step.method !== TOOL_CALL_REQUEST || step.ref === null) return "Request";
    return step === last ? "Input finally submitted" : "Submitted again";
  };
  return (
    <ol class="story">
      {steps.slice(0, MOST_PARTS).map((step, index) => (
        <Part
          key={index}
          step={step}
          title={titleOf(step)}
          isShown={step.request_id === (shownId ?? null)}
          known={known}
        />
      ))}
      {steps.length > MOST_PARTS && <Event title={`${count(steps.length - MOST_PARTS)} more, in the waterfall`} />}
      {last && (last.method === TOOL_CALL_REQUEST || last.ran !== "unknown") && (
        <Ending call={last} hasResult={hasResult} />
      )}
    </ol>
  );
}

const Event = (props: {
  title: ComponentChildren;
  tone?: Tone;
  aside?: ComponentChildren;
  children?: ComponentChildren;
}) => (
  <li class={props.tone ?? "plain"}>
    <Icon name={props.tone ?? "plain"} />
    <div class="row">
      <b>{props.title}</b>
      <span class="apart muted">{props.aside}</span>
    </div>
    {props.children}
  </li>
);

function Part({ step, title, isShown, known }: { step: Step; title: string; isShown: boolean; known?: StepDetail }) {
  const { session_id, request_id, failure, approval } = step;
  const own = useLoad(!isShown && request_id ? api.step(session_id, request_id) : undefined);
  const detail = isShown ? known : own.data;
  const verdict = detail?.attempts.find(({ record }) => record === step.record)?.verdict;
  // Allowing a result to be read says little, and would bury the call's own verdict.
  const isRoutine = !isShown && step.method === TOOL_CALL_RESULT && step.decision === "allow";
  return (
    <>
      <Event
        title={isShown || !request_id ? title : <a href={hrefWith({ step: request_id })}>{title}</a>}
        aside={<time>{exactTime(step.at).slice(11)}</time>}
      >
        {step.signature === null ? (
          <span class="muted">Only a report tells of it: no ACS message is recorded.</span>
        ) : (
          request_id && <Content step={step} requestId={request_id} />
        )}
      </Event>
      {!isRoutine && (step.type === "step" || step.error_code !== null) && <Answer step={step} verdict={verdict} />}
      {approval && (
        <Event
          title={`Approval ${approval}`}
          tone={approval === "granted" ? "good" : "warn"}
          aside={step.approver && <Text value={`by ${step.approver}`} />}
        />
      )}
      {failure &&
        (detail?.failures.length ? detail.failures : [failure]).map((report, index) => (
          <Failure key={index} step={step} report={report} />
        ))}
    </>
  );
}

function Answer({ step, verdict }: { step: Step; verdict?: StepDetail["attempts"][number]["verdict"] }) {
  const took = step.elapsed_ms !== null && `in ${duration(step.elapsed_ms)}`;
  if (step.decision === null) {
    const title =
      step.error_code === null ? "No decision is recorded" : `The Guardian answered with error ${step.error_code}`;
    return <Event title={title} tone="warn" />;
  }
  const policies = verdict?.policy_references ?? [step];
  const named = policies
    .map(({ policy_id, policy_version, rule_id }) => [[policy_id, policy_version].filter(Boolean).join(" "), rule_id])
    .map((parts) => parts.filter(Boolean).join(" / "))
    .filter(Boolean);
  const { ask } = verdict ?? {};
  return (
    <Event
      title={
        <>
          Decision: <DecisionWord decision={step.decision} />
          {step.failure && ", voided"}
        </>
      }
      aside={took}
    >
      {verdict?.reasoning && <Text value={verdict.reasoning} wrap />}
      <Facts
        facts={{
          Policy: named.length > 0 && <Text value={named.join("; ")} wrap />,
          Reasons: step.reason_codes.length > 0 && <Text value={step.reason_codes.join(", ")} mono wrap />,
          Asks: ask?.approver_type && <Text value={ask.approver_type} />,
          "On timeout":
            ask &&
            `${ask.timeout_disposition}${ask.timeout_seconds ? `, after ${duration(ask.timeout_seconds * SECOND)}` : ""}`,
        }}
      />
    </Event>
  );
}

const Failure = ({ step, report }: { step: Step; report: NonNullable<Step["failure"]> }) => (
  <Event
    title={`Failure: ${inWords(report.class).toLowerCase()}`}
    tone={OUTCOME_TERMS[step.outcome].tone}
    aside={`says the ${report.reported_by === "guardian" ? "Guardian" : "agent"}`}
  >
    {report.detail && <Text value={report.detail} wrap />}
    <Facts
      facts={{
        Posture: inWords(report.posture),
        Waited: report.elapsed_ms !== undefined && duration(report.elapsed_ms),
        Timeout: report.timeout_ms !== undefined && duration(report.timeout_ms),
        Error: report.error_code,
      }}
    />
  </Event>
);

function Ending({ call: { ran, outcome }, hasResult }: { call: Step; hasResult: boolean }) {
  if (ran === "no") return <Event title="It did not run" />;
  if (ran === "yes") return <Event title="It ran" tone={OUTCOME_TERMS[outcome].tone} />;
  return (
    <Event title="Whether it ran is unknown">
      <span class="muted">{hasResult ? "The result does not settle it." : "No result is recorded."}</span>
    </Event>
  );
}
