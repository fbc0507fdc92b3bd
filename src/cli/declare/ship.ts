import { type Command, InvalidArgumentError } from "commander";
import { json, running } from "./shared.js";

function labelled(value: string, earlier: Record<string, string> = {}): Record<string, string> {
  const [, name, text] = /^([^=]+)=(.+)$/s.exec(value) ?? [];
  if (name === undefined || text === undefined) throw new InvalidArgumentError("It must be NAME=VALUE.");
  return { ...earlier, [name]: text };
}

const withOrigin = (command: Command) =>
  command
    .option("--host-name <name>", "the host that followed lines carry (default: this machine's name)")
    .option("--label <name=value>", "a label that followed lines carry (repeatable)", labelled);

export function declareShip(program: Command): void {
  withOrigin(program.command("ship"))
    .description("follow producers' logs, and send their lines unchanged to Kafka or to serve")
    .argument("[files...]", "files, folders or quoted globs (default: the key `follow`)")
    .option("--once", "send what is there now, and exit")
    .option("--to <url>", "a worker's HTTP intake, in place of Kafka")
    .option("--token-file <file>", "holds the token for --to (default: the variable ACS_TRAIL_SHIP_TOKEN)")
    .addOption(json())
    .action(running(async () => (await import("../commands/ship.js")).ship));

  for (const serve of program.commands.filter((command) => command.name() === "serve")) {
    withOrigin(serve).option("--follow <paths...>", "follow these files, folders or quoted globs");
  }
}
