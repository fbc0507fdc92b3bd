import { useEffect, useRef } from "preact/hooks";
import { signIn } from "../lib/token.js";
import logo from "../logo.svg";
import { Icon } from "./icon.js";
import { useTitle } from "./layout.js";

/** Stands in for whichever view the address names, so that signing in leads to that view. */
export function SignIn({ refusal }: { refusal?: string }) {
  useTitle("Sign in");
  const field = useRef<HTMLInputElement>(null);
  useEffect(() => field.current?.focus(), []);
  const submit = (event: Event) => {
    event.preventDefault();
    signIn(field.current?.value.trim() ?? "");
  };
  return (
    <main class="sign-in">
      <form class="card" onSubmit={submit}>
        <img src={logo} alt="" width={36} height={36} />
        <h1>Sign in to acs-trail</h1>
        {refusal && (
          <p class="notice bad" role="alert">
            <Icon name="bad" /> {refusal}
          </p>
        )}
        <label class="field">
          Access token
          <input ref={field} type="password" required autocomplete="current-password" />
        </label>
        <button type="submit" class="primary">
          Sign in
        </button>
        <p class="muted">
          It is kept until this tab is closed. An operator makes one with
          <br />
          <code>acs-trail tokens create NAME --rights read</code>
        </p>
      </form>
    </main>
  );
}
