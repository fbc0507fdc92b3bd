import type { Command } from "commander";
import { json, listed, running } from "./shared.js";

export function declareIntake(program: Command): void {
  const tokens = program
    .command("tokens")
    .description("manage the tokens for the HTTP intake, the API and the console");
  const commands = () => import("../commands/tokens.js");
  tokens
    .command("create")
    .description("make a token and print it, this once")
    .argument("<name>", "who holds it, which is stored with what it sends and what content it reads")
    .option("--rights <rights>", "any of ingest,read,content (default: ingest)", listed)
    .addOption(json())
    .action(running(async () => (await commands()).create));
  tokens
    .command("list")
    .description("show the tokens' names and rights, and when they were made and revoked")
    .addOption(json())
    .action(running(async () => (await commands()).list));
  tokens
    .command("revoke")
    .description("make every worker refuse a token, within two seconds")
    .argument("<name>", "the token's name")
    .action(running(async () => (await commands()).revoke));
}
