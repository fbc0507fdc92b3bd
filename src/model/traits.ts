/** What only the rules need of an exchange. A usual step has none of it. */
export interface Traits {
  /** A mark of the tool and its arguments, on a call that is or may yet be held. */
  input?: string;
}
