import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";
import { printable } from "../../model/text.js";

export function useTitle(title: string) {
  useEffect(() => {
    document.title = `${printable(title)} · acs-trail`;
  }, [title]);
}

interface Titled {
  title: string;
  aside?: ComponentChildren;
  children: ComponentChildren;
}

export function Page({ title, aside, children }: Titled) {
  useTitle(title);
  return (
    <div class="page">
      <div class="page-head">
        <h1>{title}</h1>
        {aside}
      </div>
      {children}
    </div>
  );
}

export const Card = ({ title, aside, children }: Titled) => (
  <section class="card">
    <div class="card-head">
      <h2>{title}</h2>
      {aside}
    </div>
    {children}
  </section>
);

/** Names and values. One with no value is left out. */
export const Facts = ({ facts, inline }: { facts: Record<string, ComponentChildren>; inline?: boolean }) => (
  <dl class={inline ? "facts inline" : "facts"}>
    {Object.entries(facts)
      .filter(([, value]) => value || value === 0)
      .map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
  </dl>
);
