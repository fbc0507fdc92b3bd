/** The header that lists, with commas between them, what a bundle's receiver should know. */
export const CAVEATS_HEADER = "acs-trail-caveats";

export const BUNDLE_CAVEATS = {
  ledger_broken: "What the bundle holds is proven, but the ledger is broken. Verify the session to see how.",
  left_out: "Records that are not anchored yet, or a subagent's session, are left out.",
  withheld: "Some records are given only by their digest, as they are gone or shared with another session.",
};
export type BundleCaveat = keyof typeof BUNDLE_CAVEATS;
