import type { ComponentChildren } from "preact";
import { RequestError } from "../lib/request.js";
import type { Loading } from "../lib/use-load.js";
import { Icon } from "./icon.js";
import { Text } from "./text.js";

export const Busy = ({ children = "Loading…" }: { children?: ComponentChildren }) => (
  <p class="state busy" role="status">
    <span class="spinner" />
    {children}
  </p>
);

export const Empty = ({ title, children }: { title: string; children?: ComponentChildren }) => (
  <div class="state">
    <strong>{title}</strong>
    {children && <p>{children}</p>}
  </div>
);

const HEADLINES: Record<number, string> = {
  0: "The server does not answer",
  400: "The server cannot use this request",
  403: "This token lacks the right",
  404: "Not found",
  409: "The ledger cannot give this",
  503: "The server is busy",
  504: "The query took too long",
};

export function Problem({ error, retry }: { error: Error; retry: () => void }) {
  return (
    <div class="state problem" role="alert">
      <strong>
        <Icon name="bad" /> {(error instanceof RequestError && HEADLINES[error.status]) || "Something went wrong"}
      </strong>
      <p>
        <Text value={error.message} wrap />
      </p>
      <button type="button" onClick={retry}>
        Try again
      </button>
    </div>
  );
}

export function Await<T>({ loading, children }: { loading: Loading<T>; children: (data: T) => ComponentChildren }) {
  if (loading.error) return <Problem error={loading.error} retry={loading.retry} />;
  return loading.data === undefined ? <Busy /> : children(loading.data);
}

/** The same as `Problem`, in a line beside the button that met it. */
export const Failed = ({ what, error }: { what: string; error: Error }) => (
  <p class="notice bad" role="alert">
    <Icon name="bad" /> <b>{what}.</b> <Text value={error.message} wrap />
  </p>
);
