import { type Command, InvalidArgumentError, Option } from "commander";
import { parseTime } from "../../model/time.js";
import { json, repeated, running } from "./shared.js";

const UNIT_MS: Record<string, number> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

function time(value: string): number {
  const [, amount, unit = ""] = /^(\d{1,5})([smhd])$/.exec(value) ?? [];
  const parsed = amount === undefined ? parseTime(value) : Date.now() - Number(amount) * (UNIT_MS[unit] ?? 0);
  if (parsed !== undefined) return parsed;
  throw new InvalidArgumentError(
    "Give an RFC 3339 time, such as 2027-01-02T10:00:00Z, or an age, such as 90m, 2h or 7d.",
  );
}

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
