import { listComponentUsers } from "../../app/query/component-users.js";
import { getInventory } from "../../app/query/inventory.js";
import { toCycloneDx } from "../../map/cyclonedx.js";
import { componentUser, componentUsersQuery, type Inventory, inventoryQuery } from "../../model/answers/agbom.js";
import { UserError } from "../../model/errors.js";
import { quoted } from "../../model/text.js";
import { counted, terminalLog as log, printJson, printLines } from "../output.js";
import { inputOf, limitsOf, type QueryCall } from "../query/call.js";
import { inventoryLines, inventoryNotes, userLines } from "../query/inventory-text.js";
import { printListing, printNotes } from "../query/listing.js";
import { withStore } from "../query/store.js";

const TYPES = { model: "model", tool: "tool", mcpServer: "mcp_server", skill: "skill" } as const;

type AgbomCall = QueryCall<
  Partial<Record<keyof typeof TYPES | "componentVersion" | "at" | "agent" | "since" | "until", string>> & {
    cyclonedx?: boolean;
  }
>;

export function agbom(call: AgbomCall): Promise<number> {
  const { options } = call;
  const [session] = call.args;
  const asked = (Object.keys(TYPES) as (keyof typeof TYPES)[]).filter((flag) => options[flag] !== undefined);
  const [flag] = asked;
  if (asked.length + call.args.length !== 1)
    throw new UserError("Give a session, or one of --model, --tool, --mcp-server and --skill.");
  if (flag) {
    if (options.at !== undefined || options.cyclonedx) throw new UserError("--at and --cyclonedx need a session.");
    return listUsers(call, flag);
  }
  const { componentVersion, agent, since, until, limit, csv } = options;
  if ((componentVersion ?? agent ?? since ?? until ?? limit ?? csv) !== undefined)
    throw new UserError(
      "--component-version, --agent, --since, --until, --limit and --csv are for a search, not for one session.",
    );
  const input = inputOf(inventoryQuery, call, { session });
  return withStore(call, async (database) => printInventory(await getInventory(database, input, limitsOf(call)), call));
}

async function printInventory(inventory: Inventory, { options: { json, cyclonedx } }: AgbomCall): Promise<void> {
  if (!json && !cyclonedx) return printLines(inventoryLines(inventory));
  for (const note of inventoryNotes(inventory)) log.warn(note);
  if (cyclonedx && !inventory.messages.some(({ applied }) => applied))
    throw new UserError(`Session ${quoted(inventory.session_id)} has no inventory to export.`);
  await printJson(cyclonedx ? toCycloneDx(inventory) : inventory);
}

function listUsers(call: AgbomCall, flag: keyof typeof TYPES): Promise<number> {
  const { options } = call;
  const input = inputOf(componentUsersQuery, call, {
    type: TYPES[flag],
    name: options[flag],
    version: options.componentVersion,
  });
  return withStore(call, async (database) => {
    let unknown = 0;
    await printListing(
      {
        async page(paging) {
          const page = await listComponentUsers(database, { ...input, ...paging }, limitsOf(call));
          unknown = page.version_unknown ?? unknown;
          return page;
        },
        usual: 50,
        fields: Object.keys(componentUser.shape),
        lines: (users) => userLines(users, input.type),
        none: "No session names it.",
      },
      options,
    );
    const note = `Left out: ${counted(unknown, "session")} naming it with no version. Drop --component-version to see them.`;
    if (unknown > 0) await printNotes([note], options);
  });
}
