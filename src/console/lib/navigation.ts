import { href, type Params, parseRoute } from "./route.js";
import { createStore } from "./store.js";

function current() {
  const root = new URL(document.baseURI).pathname;
  const { pathname, search } = location;
  const isUnderRoot = `${pathname}/`.startsWith(root);
  return parseRoute(isUnderRoot ? `/${pathname.slice(root.length)}` : pathname, search);
}

export const route = createStore(current());

export function navigate(address: string, { replace = false } = {}) {
  const isHere = new URL(address, document.baseURI).href === location.href;
  history[replace || isHere ? "replaceState" : "pushState"](null, "", address);
  route.set(current());
}

/** This view's address, with some parameters changed. */
export const hrefWith = (changes: Params): string => href(route.get().path, { ...route.get().params, ...changes });

export const setParams = (changes: Params, options?: { replace: boolean }) => navigate(hrefWith(changes), options);

/** Plain links within the console change the view with no page load, and still open in a new tab when asked to. */
export function followHistory() {
  addEventListener("popstate", () => route.set(current()));
  document.addEventListener("click", (event) => {
    const link = event.target instanceof Element ? event.target.closest("a")?.getAttribute("href") : undefined;
    if (!link?.startsWith("./") || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    navigate(link);
  });
}
