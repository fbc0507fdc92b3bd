import { type Command, Option } from "commander";
import { json, repeated, running } from "./shared.js";

const reason = () => new Option("--reason <text>", "why; it is kept for good, and exported").makeOptionMandatory();
const by = () => new Option("--by <name>", "who asks for it (default: your user name)");
const dryRun = () => new Option("--dry-run", "say what would go, and change nothing");

export function declareCustody(program: Command): void {
  program
    .command("erase")
    .description("remove sessions' content from the ledger for good, and leave a tombstone for each")
    .argument("<sessions...>", "the sessions' ids")
    .addOption(reason())
    .addOption(by())
    .option("--subagents", "erase their subagents' sessions too")
    .option("--shared", "erase records that also hold other sessions' messages")
    .addOption(dryRun())
    .addOption(json())
    .action(running(async () => (await import("../commands/erase.js")).erase));

  program
    .command("expire")
    .description("drop the content of the days that are older than retention.days")
    .option("--ignore-sink <name>", "do not wait for this sink (repeatable)", repeated)
    .option("--include-active", "do not wait for sessions that are still under way")
    .addOption(by())
    .addOption(dryRun())
    .addOption(json())
    .action(running(async () => (await import("../commands/expire.js")).expire));

  const hold = program.command("hold").description("manage legal holds, which stop erasure and expiry");
  const holdCommands = () => import("../commands/hold.js");
  for (const [name, description] of [
    ["add", "put sessions on hold"],
    ["release", "end the hold on sessions"],
  ] as const) {
    hold
      .command(name)
      .description(description)
      .argument("<sessions...>", "the sessions' ids")
      .addOption(reason())
      .addOption(by())
      .addOption(json())
      .action(running(async () => (await holdCommands())[name]));
  }
  hold
    .command("list")
    .description("show the sessions that are on hold")
    .addOption(json())
    .action(running(async () => (await holdCommands()).list));

  program
    .command("migrate")
    .description("create or upgrade the ledger's tables, as the database's owner")
    .option("--worker-role <role>", "give this role a worker's rights, which cannot change or remove evidence")
    .option("--reader-role <role>", "let this role query the schema acs, which holds no content")
    .option("--eraser-role <role>", "let this role run erase and expire")
    .option("--hold-role <role>", "let this role add and release legal holds")
    .action(running(async () => (await import("../commands/migrate.js")).migrate));
}
