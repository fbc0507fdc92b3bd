import { useEffect, useState } from "preact/hooks";
import { request } from "./request.js";
import { createStore } from "./store.js";

const refreshes = createStore(0);
/** Loads everything that is on the page again. */
export const refresh = () => refreshes.set(refreshes.get() + 1);

/** An API address that knows the type of its answer. */
export interface Resource<T> {
  address: string;
  readonly answer?: T;
}

export const load = async <T>({ address }: Resource<T>, signal?: AbortSignal): Promise<T> =>
  (await request(address, signal)).json();

export interface Loading<T> {
  data?: T;
  error?: Error;
  retry: () => void;
}

/** Loads a resource, if one is given. An answer is only ever returned for the address that it came from. */
export function useLoad<T>(resource: Resource<T> | undefined, { isRefreshed = true } = {}): Loading<T> {
  const address = resource?.address;
  const [attempt, setAttempt] = useState(0);
  const round = refreshes.use();
  const key = `${attempt} ${isRefreshed ? round : ""} ${address}`;
  const [state, setState] = useState<{ key: string; data?: T; error?: Error }>();
  useEffect(() => {
    if (address === undefined) return;
    const abort = new AbortController();
    load<T>({ address }, abort.signal).then(
      (data) => abort.signal.aborted || setState({ key, data }),
      (error: Error) => abort.signal.aborted || setState({ key, error }),
    );
    return () => {
      abort.abort();
      setState(undefined);
    };
  }, [address, key]);
  return { ...(state?.key === key && state), retry: () => setAttempt(attempt + 1) };
}
