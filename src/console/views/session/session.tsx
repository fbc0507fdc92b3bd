import type { SessionDetail } from "../../../model/answers/sessions.js";
import { SessionLink, Time } from "../../components/cells.js";
import { Facts, useTitle } from "../../components/layout.js";
import { Await, Empty } from "../../components/states.js";
import { Text } from "../../components/text.js";
import { api } from "../../lib/api.js";
import { between, count } from "../../lib/format.js";
import { RequestError } from "../../lib/request.js";
import { href, type Params } from "../../lib/route.js";
import { useLoad } from "../../lib/use-load.js";
import { Held } from "./held.js";
import { Intact } from "./intact.js";
import { Proof } from "./proof.js";
import { SessionPanel } from "./session-panel.js";
import { StepPanel } from "./step-panel.js";
import { Timeline } from "./timeline.js";
import { useOutline } from "./use-outline.js";

/** `id` may be only the start of the session's id. */
export function SessionView({ id, params }: { id: string; params: Params }) {
  const detail = useLoad(api.session(id));
  const fullId = detail.data?.session_id ?? id;
  useTitle(`Session ${fullId}`);
  return (
    <div class="session">
      <div class="session-head">
        <h1>
          Session <Text value={fullId} mono />
        </h1>
        {detail.data && detail.data.verdict !== "erased" && <About session={detail.data} />}
      </div>
      <Await loading={detail}>
        {(session) =>
          session.verdict === "erased" ? (
            <>
              <Empty title="This session was erased">
                Its steps and content are gone. Its digests and a tombstone remain in the log.
              </Empty>
              <Absent id={session.session_id} params={params} />
            </>
          ) : (
            <Investigation session={session} params={params} />
          )
        }
      </Await>
      {detail.error instanceof RequestError && detail.error.status === 404 && <Absent id={id} params={params} />}
    </div>
  );
}

function Investigation({ session, params }: { session: SessionDetail; params: Params }) {
  const verification = useLoad(params.verify ? api.verification(session.session_id) : undefined);
  const outline = useOutline(session.session_id, params, verification.data?.session.faults);
  const isStepOpen = params.step !== undefined || params.record !== undefined;
  return (
    <>
      <div class="questions">
        <Held session={session} />
        <Intact
          session={session}
          verification={verification}
          isAsked={Boolean(params.verify)}
          onShowFault={() => outline.reveal(outline.firstFault)}
        />
        <Proof session={session} />
      </div>
      <div class="workspace">
        <Timeline session={session} outline={outline} params={params} />
        {isStepOpen ? (
          <StepPanel key={`${params.in} ${params.step} ${params.record}`} {...{ session, outline, params }} />
        ) : (
          <SessionPanel session={session} outline={outline} />
        )}
      </div>
    </>
  );
}

/** A session that an alert names and the ledger lacks may have been deleted, which only the log can show. */
function Absent({ id, params }: { id: string; params: Params }) {
  const verification = useLoad(params.verify ? api.verification(id) : undefined);
  return (
    <div class="absent">
      <Intact verification={verification} isAsked={Boolean(params.verify)} />
    </div>
  );
}

const About = ({ session: { agent_id, first_at, last_at, steps, parent } }: { session: SessionDetail }) => (
  <Facts
    inline
    facts={{
      Agent: agent_id && (
        <a href={href("/sessions", { agent: agent_id })}>
          <Text value={agent_id} />
        </a>
      ),
      Started: first_at && (
        <>
          <Time at={first_at} /> UTC
        </>
      ),
      Lasted: first_at && last_at && between(first_at, last_at),
      Steps: count(steps),
      "Subagent of": parent && <SessionLink id={parent.session_id} step={parent.request_id} short />,
    }}
  />
);
