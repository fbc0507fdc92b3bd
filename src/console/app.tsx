import { useEffect, useErrorBoundary, useRef } from "preact/hooks";
import { useTitle } from "./components/layout.js";
import { SignIn } from "./components/sign-in.js";
import { Busy, Empty, Problem } from "./components/states.js";
import { TopBar } from "./components/top-bar.js";
import { Rights } from "./lib/access.js";
import { api } from "./lib/api.js";
import { route } from "./lib/navigation.js";
import type { Route } from "./lib/route.js";
import { credentials } from "./lib/token.js";
import { useLoad } from "./lib/use-load.js";
import { Failures } from "./views/failures.js";
import { Findings } from "./views/findings.js";
import { Overview } from "./views/overview.js";
import { SessionView } from "./views/session/session.js";
import { Sessions } from "./views/sessions.js";

export function App() {
  const { token, refusal, asking } = credentials.use();
  if (asking) return null;
  return token ? <Console key={token} /> : <SignIn refusal={refusal} />;
}

function Console() {
  const here = route.use();
  const access = useLoad(api.holder(), { isRefreshed: false });
  const main = useRef<HTMLElement>(null);
  const firstPath = useRef<string | undefined>(here.path);
  // As after a page load, the keyboard starts a new view at its top.
  useEffect(() => {
    if (here.path === firstPath.current) return;
    firstPath.current = undefined;
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [here.path]);
  return (
    <>
      <TopBar here={here} tokenName={access.data?.name} onSkip={() => main.current?.focus()} />
      <main ref={main} tabIndex={-1}>
        {access.error ? (
          <Problem error={access.error} retry={access.retry} />
        ) : access.data ? (
          <Rights.Provider value={access.data.rights}>
            <View key={here.view === "session" ? here.sessionId : here.view} here={here} />
          </Rights.Provider>
        ) : (
          <Busy />
        )}
      </main>
    </>
  );
}

function View({ here }: { here: Route }) {
  const [error, reset] = useErrorBoundary();
  if (error) return <Problem error={error} retry={reset} />;
  if (here.view === "session") return <SessionView id={here.sessionId} params={here.params} />;
  const List = { overview: Overview, sessions: Sessions, failures: Failures, findings: Findings, unknown: Unknown }[
    here.view
  ];
  return <List params={here.params} />;
}

function Unknown() {
  useTitle("No such page");
  return (
    <Empty title="There is no page at this address">
      <a href="./">Go to the overview</a>
    </Empty>
  );
}
