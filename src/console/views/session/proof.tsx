import { useState } from "preact/hooks";
import { BUNDLE_CAVEATS, CAVEATS_HEADER } from "../../../model/answers/caveats.js";
import type { SessionDetail } from "../../../model/answers/sessions.js";
import { Icon } from "../../components/icon.js";
import { Failed } from "../../components/states.js";
import { useMayReadContent } from "../../lib/access.js";
import { api } from "../../lib/api.js";
import { MINUTE } from "../../lib/format.js";
import { request } from "../../lib/request.js";

const MAX_NAME_LENGTH = 64;

/** A plain link cannot carry the token, so the file is fetched and then handed to the browser. Gives its caveats. */
async function saveBundle({ session_id, subagents }: SessionDetail): Promise<string[]> {
  const response = await request(api.bundle(session_id, subagents.length > 0).address);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await response.blob());
  link.download = `${session_id.replace(/[^\w-]/g, "_").slice(0, MAX_NAME_LENGTH)}.bundle`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), MINUTE);
  const named = response.headers.get(CAVEATS_HEADER)?.split(",") ?? [];
  return Object.entries(BUNDLE_CAVEATS).flatMap(([name, text]) => (named.includes(name) ? [text] : []));
}

export function Proof({ session }: { session: SessionDetail }) {
  const mayDownload = useMayReadContent();
  const [{ isBusy, error, caveats }, setState] = useState<{ isBusy?: boolean; error?: Error; caveats?: string[] }>({});
  function download() {
    if (isBusy) return;
    setState({ isBusy: true });
    saveBundle(session).then(
      (caveats) => setState({ caveats }),
      (error: Error) => setState({ error }),
    );
  }
  return (
    <section class="card question">
      <h2>Here is the proof</h2>
      {mayDownload && (
        <button type="button" aria-disabled={isBusy} onClick={download}>
          {isBusy ? <span class="spinner" /> : <Icon name="download" />} Download bundle
        </button>
      )}
      {error && <Failed what="No bundle" error={error} />}
      {caveats?.map((text) => (
        <p key={text} class="notice warn" role="alert">
          <Icon name="warn" /> {text}
        </p>
      ))}
      {mayDownload ? (
        <p class="muted">
          It holds {session.subagents.length > 0 ? "this session's and its subagents'" : "this session's"} prompts and
          arguments, so the download is recorded. Check it offline:{" "}
          <code>acs-trail verify --bundle FILE --trust KEYS</code>
        </p>
      ) : (
        <p class="muted">
          A bundle holds prompts and arguments, so it needs a token with the <b>content</b> right. This token does not
          have it.
        </p>
      )}
    </section>
  );
}
