// The index of which sessions name which components. Each entry is one of a session's memos.

export const USES = ["declared", "registered", "loaded", "called", "spawned"] as const;

/** One way in which a request names a component. A member that it does not give is empty. */
export interface ComponentUse {
  type: string;
  name: string;
  id: string;
  /** Of a tool that is called: its provider, which may be an MCP server. */
  provider: string;
  version: string;
  use: (typeof USES)[number];
}

/** No field holds a tab. The index `memos_uses` and the view `acs.component_uses` rely on this layout. */
export const useMemo = ({ type, name, id, provider, version, use }: ComponentUse): string =>
  `use\t${type}\t${name}\t${id}\t${provider}\t${version}\t${use}`;

/** What became of the requests behind a use. `held` is an ask or a defer. `signed`: one has a valid signature. */
export const STANDING = { allowed: 1, denied: 2, held: 4, undecided: 8, signed: 16 } as const;

/** A memo's value. Requests with no answer are counted, so that they can be taken back if they are refused. */
export type UseValue = [standing: number, unanswered: number, unansweredAndSigned: number];
