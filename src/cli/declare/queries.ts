import { type Command, InvalidArgumentError, Option } from "commander";
import { DECISIONS, FAILURE_CLASSES } from "../../acs/protocol.js";
import { FAILURE_GROUPINGS, OUTCOMES, STEP_GROUPINGS, STORED_VERDICTS } from "../../model/answers/names.js";
import { SEVERITIES } from "../../model/event.js";
import { json, running } from "./shared.js";

export const from = () =>
  new Option("--from <files...>", "answer from these files, folders or - alone, and touch no store or sink");

export const withPeriod = (command: Command): Command =>
  command
    .option("--since <time>", "from this time on: RFC 3339, a date, an age such as 2h, today or yesterday (UTC)")
    .option("--until <time>", "before this time");

function limit(value: string): number {
  if (value === "all") return Number.POSITIVE_INFINITY;
  if (/^[1-9]\d{0,14}$/.test(value)) return Number(value);
  throw new InvalidArgumentError("Give a whole number of at least 1, or all.");
}

function seconds(value: string): number {
  if (/^\d{1,6}(\.\d+)?$/.test(value)) return Number(value);
  throw new InvalidArgumentError("Give a number of seconds, or 0 for no limit.");
}

const choice = (flags: string, description: string, choices: readonly string[]) =>
  new Option(flags, description).choices(choices);

const FILTERS = {
  session: ["--session <id>", "only this session; the start of its id will do"],
  agent: ["--agent <id>", "only this agent"],
  host: ["--host <name>", "only records shipped from this host"],
  method: ["--method <name>", "only this method, such as steps/toolCallRequest"],
  tool: ["--tool <name>", "only this tool"],
  policy: ["--policy <id>", "only what this policy decided"],
} as const;

function withFilters(command: Command, ...names: (keyof typeof FILTERS)[]): Command {
  withPeriod(command);
  for (const name of names) command.option(FILTERS[name][0], FILTERS[name][1]);
  return command;
}

export const timeout = () =>
  new Option("--timeout <seconds>", "how long Postgres may take over one statement; 0 is no limit")
    .argParser(seconds)
    .default(60);

export const withOutput = (command: Command): Command =>
  command
    .addOption(from())
    .option("--limit <count>", "how many to list, or all (default: a screenful; all as JSON or CSV)", limit)
    .addOption(timeout())
    .addOption(json())
    .addOption(new Option("--csv", "print the result as CSV").conflicts("json"));

const interval = () =>
  new Option("--interval <length>", "group by time, in steps such as 5m, 1h or 1d").implies({ by: "time" });

export function declareQueries(program: Command): void {
  const sessions = program
    .command("sessions")
    .description("list sessions, the latest first")
    .argument("[id]", "a session id, the start of one, or a request id");
  withFilters(sessions, "agent", "host", "tool")
    .addOption(choice("--verdict <verdict>", "only those with this verdict", STORED_VERDICTS))
    .addOption(choice("--outcome <outcome>", "only those with such a step", OUTCOMES))
    .action(running(async () => (await import("../commands/sessions.js")).sessions));

  const show = program
    .command("show")
    .description("show a session: its findings, and each step with its verdict and what came of it")
    .argument("<session>", "the session's id, or the start of it")
    .option("--step <request id>", "tell one action in full: request, verdict, approval, failure and result")
    .action(running(async () => (await import("../commands/show.js")).show));

  const steps = program.command("steps").description("list or count steps across sessions, the latest first");
  withFilters(steps, "session", "agent", "host", "method", "tool", "policy")
    .option("--rule <id>", "only what this rule of a policy decided")
    .option("--reason <code>", "only verdicts with this reason code")
    .addOption(choice("--decision <verdict>", "only this verdict", DECISIONS))
    .addOption(choice("--outcome <outcome>", "only this outcome", OUTCOMES))
    .addOption(choice("--ran <answer>", "only steps that are known to have run, or not", ["yes", "no", "unknown"]))
    .addOption(choice("--by <field>", "count them by this", STEP_GROUPINGS))
    .addOption(interval())
    .action(running(async () => (await import("../commands/steps.js")).steps));

  const failures = program.command("failures").description("list or count the decisions that failed, and what ran");
  withFilters(failures, "session", "agent", "host", "method", "tool", "policy")
    .addOption(choice("--class <class>", "only this class", FAILURE_CLASSES))
    .addOption(choice("--outcome <outcome>", "only this outcome", ["failed_open", "failed_closed"]))
    .addOption(choice("--by <field>", "count them by this, with rates over all steps", FAILURE_GROUPINGS))
    .addOption(interval())
    .addOption(
      new Option("--incidents", "group them into outages, with the reach of each").conflicts(["by", "interval"]),
    )
    .addOption(
      new Option("--gap <length>", "a longer pause ends an incident (default: 5m)").implies({ incidents: true }),
    )
    .addOption(choice("--kind <kind>", "only such incidents", ["outage", "scattered"]).implies({ incidents: true }))
    .action(running(async () => (await import("../commands/failures.js")).failures));

  const findings = program.command("findings").description("list what the rules found, the latest first");
  withFilters(findings, "session", "agent")
    .option("--rule <name>", "only this rule, such as fail_open")
    .addOption(choice("--severity <level>", "only this level or worse", SEVERITIES))
    .action(running(async () => (await import("../commands/findings.js")).findings));

  for (const command of [sessions, show, steps, failures, findings]) withOutput(command);
}
