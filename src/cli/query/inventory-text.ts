import type {
  Component,
  ComponentUseRow,
  ComponentUser,
  Inventory,
  InventoryMessage,
} from "../../model/answers/agbom.js";
import { counted } from "../output.js";
import { type Column, clock, table } from "./table.js";

const COMPONENTS: Column<Component>[] = [
  { title: "TYPE", cell: (row) => row.type },
  { title: "ID", cell: (row) => row.id },
  { title: "NAME", cell: (row) => row.name },
  { title: "VERSION", cell: (row) => row.version },
  { title: "PROVIDER", cell: (row) => row.provider, optional: true },
  { title: "ENDPOINT", cell: (row) => row.endpoint, optional: true, whole: true },
];

const MESSAGES: Column<InventoryMessage>[] = [
  { title: "AT (UTC)", cell: (row) => clock(row.at) },
  { title: "REQUEST", cell: (row) => row.request_id, whole: true },
  { title: "FORM", cell: (row) => row.form },
  { title: "DECISION", cell: (row) => row.decision },
  { title: "COUNTS", cell: (row) => (row.applied ? "yes" : "no") },
  { title: "ADDED", cell: (row) => row.added },
  { title: "REMOVED", cell: (row) => row.removed },
  { title: "CHANGED", cell: (row) => row.changed },
];

/** All that a reader must know before relying on the list. */
export const inventoryNotes = ({ state, verdict, messages }: Inventory): string[] => [
  ...(verdict === "broken"
    ? ["The session's record is broken, so changes may be missing or altered. Run verify on it."]
    : []),
  ...(state === "partial" ? ["The inventory is partial."] : []),
  ...messages.flatMap(({ request_id, applied, notes }) =>
    notes.map(({ message }) => `${request_id ?? "A request"} ${applied ? "counts" : "does not count"}. ${message}`),
  ),
];

export function inventoryLines(inventory: Inventory): string[] {
  const { session_id, verdict, at, state, agent, components, messages } = inventory;
  const when = at === null ? "at its end" : `at ${at}`;
  const holds = state === "none" ? "no inventory" : `${counted(components.length, "component")}, ${state}`;
  const parts = [
    [
      `Session ${session_id} (${verdict ?? "no verdict"}), ${when}: ${holds}`,
      ...(agent.agent_id === undefined ? [] : [`Agent ${Object.values(agent).filter(Boolean).join(", ")}`]),
    ],
    components.length > 0 ? table(COMPONENTS, components) : [],
    messages.length > 0 ? table(MESSAGES, messages) : [],
    inventoryNotes(inventory),
  ];
  return parts.flatMap((lines) => (lines.length > 0 ? ["", ...lines] : [])).slice(1);
}

function useText(row: ComponentUseRow, isOwnName: boolean): string {
  const fates = (["allowed", "denied", "held", "undecided"] as const).filter((fate) => row[fate]);
  const remarks = [...(fates.join() === "allowed" ? [] : fates), ...(row.signed ? [] : ["no valid signature"])];
  return [row.use, !isOwnName && row.name, row.version, remarks.length > 0 && `(${remarks.join(", ")})`]
    .filter(Boolean)
    .join(" ");
}

const USERS: Column<ComponentUser>[] = [
  { title: "SESSION", cell: (row) => row.session_id, whole: true },
  { title: "AGENT", cell: (row) => row.agent_id },
  { title: "STARTED (UTC)", cell: (row) => clock(row.first_at) },
  { title: "DECLARED", cell: (row) => (row.declared ? "yes" : "no") },
  { title: "CALLED OR LOADED", cell: (row) => (row.used ? "yes" : "no") },
  { title: "RAN", cell: (row) => row.ran, optional: true },
];

/** Calls to an MCP server are told apart by their tool. */
export function userLines(users: ComponentUser[], type: string): string[] {
  const how = ({ uses }: ComponentUser) =>
    uses.map((row) => useText(row, type !== "mcp_server" || row.use !== "called")).join("; ");
  return table([...USERS, { title: "HOW", cell: how, whole: true }], users);
}
