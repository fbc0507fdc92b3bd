import { useLayoutEffect, useState } from "preact/hooks";

/** A value that lives outside the component tree. `use` renders the caller again when it changes. */
export function createStore<T>(initial: T) {
  let value = initial;
  const listeners = new Set<() => void>();
  return {
    get: () => value,
    set(next: T) {
      value = next;
      for (const listener of listeners) listener();
    },
    use(): T {
      const [, setSeen] = useState(value);
      useLayoutEffect(() => {
        const listener = () => setSeen(value);
        listeners.add(listener);
        listener();
        return () => listeners.delete(listener);
      }, []);
      return value;
    },
  };
}
