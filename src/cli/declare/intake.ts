import type { Command } from "commander";
import { json, running } from "./shared.js";

export function declareIntake(program: Command): void {
  const tokens = program.command("tokens").description("manage the tokens that senders give to the HTTP intake");
  const commands = () => import("../commands/tokens.js");
  tokens
    .command("create")
    .description("make a token and print it, this once")
    .argument("<name>", "the sender's name, which is stored with its records")
    .addOption(json())
    .action(running(async () => (await commands()).create));
  tokens
    .command("list")
    .description("show the tokens' names, and when they were made and revoked")
    .addOption(json())
    .action(running(async () => (await commands()).list));
  tokens
    .command("revoke")
    .description("make every worker refuse a token, within two seconds")
    .argument("<name>", "the token's name")
    .action(running(async () => (await commands()).revoke));
}
