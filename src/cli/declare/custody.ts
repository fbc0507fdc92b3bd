import type { Command } from "commander";
import { running } from "./shared.js";

export function declareCustody(program: Command): void {
  program
    .command("migrate")
    .description("create or upgrade the ledger's tables, as the database's owner")
    .option("--worker-role <role>", "give this role a worker's rights, which cannot change or remove evidence")
    .option("--reader-role <role>", "let this role query the schema acs, which holds no content")
    .action(running(async () => (await import("../commands/migrate.js")).migrate));
}
