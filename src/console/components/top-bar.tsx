import { inWords } from "../lib/format.js";
import { navigate } from "../lib/navigation.js";
import { href, type Route } from "../lib/route.js";
import { chooseTheme, THEMES, theme } from "../lib/theme.js";
import { signOut } from "../lib/token.js";
import logo from "../logo.svg";
import { Text } from "./text.js";

const TABS = [
  { path: "/", label: "Overview", views: ["overview"] },
  { path: "/sessions", label: "Sessions", views: ["sessions", "session"] },
  { path: "/failures", label: "Failures", views: ["failures"] },
  { path: "/findings", label: "Findings", views: ["findings"] },
];

function find(event: SubmitEvent) {
  event.preventDefault();
  const form = event.currentTarget as HTMLFormElement;
  navigate(href("/sessions", { id: String(new FormData(form).get("id")).trim() }));
  form.reset();
}

export function TopBar({ here, tokenName, onSkip }: { here: Route; tokenName?: string; onSkip: () => void }) {
  const { since, until } = here.params;
  return (
    <header class="top-bar">
      <button type="button" class="skip" onClick={onSkip}>
        Skip to the view
      </button>
      <a class="brand" href="./">
        <img src={logo} alt="" width={22} height={22} />
        acs-trail
      </a>
      <nav aria-label="Views">
        {TABS.map(({ path, label, views }) => (
          <a
            key={path}
            href={href(path, { since, until })}
            aria-current={views.includes(here.view) ? "page" : undefined}
          >
            {label}
          </a>
        ))}
      </nav>
      <form class="find" onSubmit={find}>
        <input name="id" type="search" required aria-label="Find by id" placeholder="Find a session or request id" />
      </form>
      <select aria-label="Theme" value={theme.use()} onChange={(event) => chooseTheme(event.currentTarget.value)}>
        {THEMES.map((name) => (
          <option key={name} value={name}>
            {inWords(name)} theme
          </option>
        ))}
      </select>
      {tokenName && (
        <span class="token-name muted">
          <Text value={tokenName} />
        </span>
      )}
      <button type="button" onClick={signOut}>
        Sign out
      </button>
    </header>
  );
}
