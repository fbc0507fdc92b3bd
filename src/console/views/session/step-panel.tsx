import { useLayoutEffect } from "preact/hooks";
import { SUBAGENT_START, SUBAGENT_STOP } from "../../../acs/protocol.js";
import type { SessionDetail } from "../../../model/answers/sessions.js";
import type { Step } from "../../../model/answers/steps.js";
import { Badge } from "../../components/badge.js";
import { SessionLink } from "../../components/cells.js";
import { Icon } from "../../components/icon.js";
import { Facts } from "../../components/layout.js";
import { Await, Busy, Empty } from "../../components/states.js";
import { Text } from "../../components/text.js";
import { api } from "../../lib/api.js";
import { bytes, exactTime, inWords } from "../../lib/format.js";
import { setParams } from "../../lib/navigation.js";
import type { Params } from "../../lib/route.js";
import { useLoad } from "../../lib/use-load.js";
import { methodName, outcomeTerm, verdictTerm } from "../../lib/words.js";
import { FindingNote } from "./finding-note.js";
import { LineageView } from "./lineage.js";
import { NO_SELECTION } from "./selection.js";
import { Story } from "./story.js";
import type { OutlineState } from "./use-outline.js";

interface Props {
  session: SessionDetail;
  outline: OutlineState;
  params: Params;
}

function close() {
  setParams(NO_SELECTION);
  document.querySelector<HTMLElement>('[role="tree"]')?.focus({ preventScroll: true });
}

/** It loads by itself, so that a link to a step does not wait for the rows before that step. */
export function StepPanel({ session, outline, params }: Props) {
  useLayoutEffect(() => {
    // In a field, Escape belongs to the field.
    const onKeyDown = ({ key, target }: KeyboardEvent) =>
      key === "Escape" && !(target instanceof HTMLInputElement) && close();
    addEventListener("keydown", onKeyDown);
    return () => removeEventListener("keydown", onKeyDown);
  }, []);
  const sessionId = params.in ?? session.session_id;
  const requestId = params.step;
  const action = useLoad(requestId ? api.action(sessionId, requestId) : undefined);
  const detail = useLoad(requestId ? api.step(sessionId, requestId) : undefined);
  const subagent = useLoad(params.in ? api.session(params.in) : undefined);
  const row = outline.selected.find(({ key }) => key === outline.cursor?.key) ?? outline.selected[0];
  const step = row?.step ?? action.data?.steps.find(({ request_id }) => request_id === requestId);
  const fault = step && outline.faultAt.get(step);
  const findings = ((params.in ? subagent.data : session)?.findings ?? []).filter(
    ({ rule, request_id }) => request_id === requestId || step?.findings.some((own) => own.rule === rule),
  );

  return (
    <section class="card panel sheet" tabIndex={0} aria-label="Step">
      <div class="part panel-head">
        <h2>
          {step ? <Text value={methodName(step.method)} /> : "Step"} {step?.tool && <Text value={step.tool} mono />}
        </h2>
        <button type="button" class="square" aria-label="Close the step" onClick={close}>
          <Icon name="close" />
        </button>
        {step && (
          <p>
            <Badge term={outcomeTerm(step)} /> {outcomeTerm(step).means}
          </p>
        )}
        {fault && (
          <p class={`notice ${verdictTerm(fault.verdict).tone}`}>
            <b>Verify found a fault here.</b> <Text value={fault.message} wrap />
          </p>
        )}
      </div>
      {findings.length > 0 && (
        <ul class="part">
          {findings.map((finding) => (
            <FindingNote key={`${finding.rule} ${finding.episode}`} finding={finding} />
          ))}
        </ul>
      )}
      <div class="part">
        <h3>What happened</h3>
        {requestId ? (
          <Await loading={action}>
            {({ steps }) => <Story steps={steps} known={detail.data} shownId={requestId} />}
          </Await>
        ) : step ? (
          <Story steps={[step]} />
        ) : outline.isLoading ? (
          <Busy />
        ) : (
          <Empty title="No such step is listed" />
        )}
      </div>
      {step && requestId && (
        <div class="part">
          <h3>Where its data came from</h3>
          <Await loading={detail}>{(found) => <LineageView detail={found} />}</Await>
        </div>
      )}
      {step && (
        <Particulars
          step={step}
          isOfSubagent={params.in !== undefined}
          attributes={detail.data?.attempts[0]?.details}
        />
      )}
    </section>
  );
}

function Particulars(props: { step: Step; isOfSubagent: boolean; attributes?: Record<string, unknown> }) {
  const { step, isOfSubagent, attributes = {} } = props;
  const namesSubagent = step.method === SUBAGENT_START || step.method === SUBAGENT_STOP;
  return (
    <div class="part">
      <h3>Details</h3>
      <Facts
        facts={{
          "Request id": step.request_id && <Text value={step.request_id} mono wrap />,
          Time: <time>{exactTime(step.at)} UTC</time>,
          Session: isOfSubagent && <SessionLink id={step.session_id} step={step.request_id} />,
          Subagent: namesSubagent && step.ref && <SessionLink id={step.ref} />,
          Agent: step.agent_id && <Text value={step.agent_id} wrap />,
          Host: step.host && <Text value={step.host} wrap />,
          Turn: step.turn_id && <Text value={step.turn_id} mono wrap />,
          Signature: step.signature && inWords(step.signature),
          Payload: step.payload_bytes !== null && bytes(step.payload_bytes),
          Record: `number ${step.record} of its trail`,
        }}
      />
      {Object.keys(attributes).length > 0 && (
        <details>
          <summary>Span attributes</summary>
          {Object.entries(attributes).map(([name, value]) => (
            <p key={name}>
              <code class="muted">{name}</code> <Text value={String(value)} mono wrap />
            </p>
          ))}
        </details>
      )}
    </div>
  );
}
