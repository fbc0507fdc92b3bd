import { type Command, Option } from "commander";
import { parseMoment } from "../../model/period.js";
import { json, repeated, running } from "./shared.js";

const time = (value: string): number => parseMoment(value);

export function declareDelivery(program: Command): void {
  const selecting = ["since", "until", "session"];
  program
    .command("replay")
    .description("send stored events to a sink again, with the same ids (exit 1 if the sink refuses some)")
    .requiredOption("--sink <name>", "a configured sink")
    .option("--since <time>", "events from this time on: RFC 3339, or an age such as 2h", time)
    .option("--until <time>", "events before this time", time)
    .option("--session <id>", "this session's events (repeatable)", repeated)
    .addOption(new Option("--set-aside", "the events that the sink refused").conflicts([...selecting, "all"]))
    .addOption(new Option("--all", "every event").conflicts(selecting))
    .addOption(json())
    .action(running(async () => (await import("../commands/replay.js")).replay));

  program
    .command("check")
    .description("try every configured source, store, key and sink, and say what to fix (exit 1 on a fault)")
    .addOption(json())
    .action(running(async () => (await import("../commands/check.js")).check));
}
