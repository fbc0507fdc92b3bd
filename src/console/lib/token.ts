import { storedText } from "./storage.js";
import { createStore } from "./store.js";

interface Credentials {
  token?: string;
  /** Why the last token was given up. */
  refusal?: string;
  /** Other tabs have been asked for theirs, and may yet answer. */
  asking?: true;
}

type TabMessage = { kind: "ask" } | { kind: "offer"; token: string } | { kind: "sign_out" };

const OTHER_TABS_WAIT_MS = 250;

const stored = storedText("sessionStorage", "acs-trail.token");
// Only pages of this very origin hear the channel, so a link from a SIEM opens signed in with nothing kept on disk.
const tabs = new BroadcastChannel("acs-trail.token");
const tellTabs = (message: TabMessage) => tabs.postMessage(message);

export const credentials = createStore<Credentials>({});

function keep(next: Credentials) {
  stored.write(next.token);
  credentials.set(next);
}

export const dropToken = (refusal: string) => keep({ refusal });

export function signIn(token: string) {
  // A header cannot hold anything else, and fetch would report that as a network failure.
  if (/^[\x21-\x7e]+$/.test(token)) keep({ token });
  else dropToken("That is not a token: it has spaces or unusual characters.");
}

export function signOut() {
  keep({});
  tellTabs({ kind: "sign_out" });
}

function takeTokenFromAddress() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token === null) return;
  history.replaceState(null, "", location.pathname + location.search);
  signIn(token);
}

function hearTab({ data }: MessageEvent<TabMessage>) {
  const { token, refusal } = credentials.get();
  if (data.kind === "sign_out") keep({});
  else if (data.kind === "ask" && token) tellTabs({ kind: "offer", token });
  else if (data.kind === "offer" && !token && !refusal) signIn(data.token);
}

export function restoreToken() {
  credentials.set({ token: stored.read() });
  takeTokenFromAddress();
  addEventListener("hashchange", takeTokenFromAddress);
  tabs.addEventListener("message", hearTab);
  if (credentials.get().token || credentials.get().refusal) return;
  credentials.set({ asking: true });
  tellTabs({ kind: "ask" });
  setTimeout(() => credentials.get().asking && credentials.set({}), OTHER_TABS_WAIT_MS);
}
