import { storedText } from "./storage.js";
import { createStore } from "./store.js";

export const THEMES = ["system", "light", "dark"] as const;
type Theme = (typeof THEMES)[number];

const stored = storedText("localStorage", "acs-trail.theme");
export const theme = createStore<Theme>("system");

export function chooseTheme(name: string | undefined) {
  theme.set(THEMES.find((known) => known === name) ?? "system");
  document.documentElement.dataset.theme = theme.get();
  stored.write(theme.get());
}

export const restoreTheme = () => chooseTheme(stored.read());
