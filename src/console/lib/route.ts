/** The query of an address. An empty value counts as absent. */
export type Params = Record<string, string | undefined>;

export type Route = { path: string; params: Params } & (
  | { view: "overview" | "sessions" | "failures" | "findings" | "unknown" }
  | { view: "session"; sessionId: string }
);

const LISTS = ["sessions", "failures", "findings"] as const;

export function parseRoute(path: string, search: string): Route {
  const params = Object.fromEntries([...new URLSearchParams(search)].filter(([, value]) => value !== ""));
  const [first, second, ...rest] = path.split("/").filter(Boolean);
  if (first === undefined) return { view: "overview", path, params };
  const list = LISTS.find((name) => name === first);
  if (list && second === undefined) return { view: list, path, params };
  const sessionId = list === "sessions" && rest.length === 0 ? decoded(second ?? "") : undefined;
  if (sessionId === undefined) return { view: "unknown", path, params };
  return { view: "session", sessionId: params.id ?? sessionId, path, params };
}

function decoded(segment: string): string | undefined {
  try {
    return decodeURIComponent(segment);
  } catch {
    return undefined;
  }
}

export type Query = Record<string, string | number | boolean | null | undefined>;

/** An address relative to the page's <base>, which is the console's root. */
export function href(path: string, params: Query = {}): string {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(params)) if (value || value === 0) query.set(name, String(value));
  return query.size > 0 ? `.${path}?${query}` : `.${path}`;
}

/** A browser drops "." and ".." from a path, so those two ids go in the query. */
export const sessionHref = (id: string, params: Query = {}): string =>
  id === "." || id === ".."
    ? href("/sessions/-", { id, ...params })
    : href(`/sessions/${encodeURIComponent(id)}`, params);

/** The named parameters alone: the API refuses any that it does not know. */
export const pick = (params: Params, names: readonly string[]): Params =>
  Object.fromEntries(names.map((name) => [name, params[name]]));
