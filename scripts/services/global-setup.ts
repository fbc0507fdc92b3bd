import { startSet, stopSet } from "./set.js";

/** Makes the services available to this process and its children. Returns the function that stops them. */
export default async function useServices(): Promise<() => Promise<void>> {
  const set = await startSet();
  Object.assign(process.env, set.env);
  return () => stopSet(set);
}
