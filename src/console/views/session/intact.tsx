import type { Verification } from "../../../model/answers/evidence.js";
import type { SessionDetail } from "../../../model/answers/sessions.js";
import { CHECKS, VERDICTS } from "../../../model/verdict.js";
import { Badge } from "../../components/badge.js";
import { Icon } from "../../components/icon.js";
import { Facts } from "../../components/layout.js";
import { Failed } from "../../components/states.js";
import { Text } from "../../components/text.js";
import { count, inWords, plural } from "../../lib/format.js";
import { hrefWith, setParams } from "../../lib/navigation.js";
import type { Loading } from "../../lib/use-load.js";
import { verdictTerm } from "../../lib/words.js";
import { type Fault, NO_SELECTION } from "./selection.js";

interface Props {
  /** Absent if the ledger does not list it. */
  session?: SessionDetail;
  verification: Loading<Verification>;
  isAsked: boolean;
  onShowFault?: () => void;
}

export function Intact({ session, verification: { data, error, retry }, isAsked, onShowFault }: Props) {
  const isBusy = isAsked && !data && !error;
  const verify = () => (isAsked ? isBusy || retry() : setParams({ verify: "1" }, { replace: true }));
  return (
    <section class="card question">
      <h2>Is the record intact?</h2>
      <button type="button" class={data ? "" : "primary"} aria-disabled={isBusy} onClick={verify}>
        {isBusy ? <span class="spinner" /> : <Icon name="shield" />}
        {isBusy ? "Verifying…" : data ? "Verify again" : "Verify"}
      </button>
      <div class="answer" aria-live="polite">
        {data ? (
          <Result verification={data} onShowFault={onShowFault} />
        ) : (
          <>
            {session && (
              <div class="row">
                <Badge term={verdictTerm(session.verdict)} /> at ingest
              </div>
            )}
            {error ? (
              <Failed what="Not verified" error={error} />
            ) : (
              <p class="muted">
                {session
                  ? "Verify checks the stored bytes now, against the signed log."
                  : "Verify asks the signed log whether this session was erased, was removed, or never arrived."}
              </p>
            )}
          </>
        )}
      </div>
    </section>
  );
}

/** The session's verdict, unless the log that anchors it is worse. Only a pass is ever "verified". */
function overall({ passed, session, log }: Verification): string {
  const judged = [session.verdict, ...log.faults.map(({ verdict }) => verdict)];
  const worst = VERDICTS.find((name) => judged.includes(name)) ?? session.verdict;
  return worst === "verified" && !passed ? "unverifiable" : worst;
}

function Result({ verification, onShowFault }: { verification: Verification } & Pick<Props, "onShowFault">) {
  const { session, log } = verification;
  const faults = [...session.faults, ...log.faults];
  const term = verdictTerm(overall(verification));
  const [first] = faults;
  return (
    <>
      <div class="row checks">
        <Badge term={term} />
        {CHECKS.map((check) => {
          const { tone, label } = verdictTerm(session.checks[check]);
          return (
            <span key={check} title={label}>
              <span class={`toned ${tone}`}>
                <Icon name={tone} />
              </span>{" "}
              {inWords(check)}
              <span class={tone === "good" ? "unseen" : ""}> {label.toLowerCase()}</span>
            </span>
          );
        })}
      </div>
      <p>{first ? <FaultLine fault={first} onOpen={onShowFault} /> : term.means}</p>
      <Particulars verification={verification} otherFaults={faults.slice(1)} />
    </>
  );
}

const FaultLine = ({ fault, onOpen }: { fault: Fault; onOpen?: () => void }) => (
  <>
    <Text value={fault.message} wrap />
    {fault.count > 1 && ` (${count(fault.count)} times)`}{" "}
    {fault.request_id !== null && (
      <a href={hrefWith({ ...NO_SELECTION, step: fault.request_id })} onClick={onOpen}>
        Open the step
      </a>
    )}
  </>
);

const Particulars = ({ verification, otherFaults }: { verification: Verification; otherFaults: Fault[] }) => {
  const { session, log, limits } = verification;
  return (
    <details>
      <summary>
        {otherFaults.length > 0 ? `${plural(otherFaults.length, "more fault")}, and what` : "What"} was checked
      </summary>
      {otherFaults.map((fault, index) => (
        <p key={index}>
          <Badge term={verdictTerm(fault.verdict)} /> <FaultLine fault={fault} />
        </p>
      ))}
      <Facts
        facts={{
          Signatures: `${count(session.signatures.valid)} valid of ${count(session.signatures.present)}`,
          "Chain entries": count(session.entries),
          "Chain head": session.chain_head && <Text value={session.chain_head} mono wrap />,
          Anchored:
            session.coverage && `${count(session.coverage.anchored)} of ${plural(session.coverage.records, "record")}`,
          Log: log.origin && <Text value={`${log.origin}${log.countersigned ? ", countersigned" : ""}`} wrap />,
        }}
      />
      {[...session.notes, ...log.notes, ...limits].map((note) => (
        <p key={note} class="muted">
          <Text value={note} wrap />
        </p>
      ))}
    </details>
  );
};
