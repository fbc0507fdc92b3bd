import { type Command, Option } from "commander";
import { from, timeout, withOutput, withPeriod } from "./queries.js";
import { json, running } from "./shared.js";

export function declareReports(program: Command): void {
  const report = program.command("report").description("set what each agent claimed against what its traffic shows");
  withPeriod(report)
    .option("--agent <id>", "only this agent")
    .addOption(from())
    .addOption(timeout())
    .addOption(json())
    .addOption(
      new Option("--html [file]", "write one self-contained page, to this file or to stdout").conflicts("json"),
    )
    .action(running(async () => (await import("../commands/report.js")).report));

  const agbom = program
    .command("agbom")
    .description("show a session's inventory, or find the sessions that used a component")
    .argument("[session]", "the session's id, or the start of it")
    .option("--at <request id>", "the inventory once this step was decided (default: the session's end)")
    .addOption(new Option("--cyclonedx", "print the inventory as CycloneDX 1.6 JSON").conflicts("csv"))
    .option("--model <name>", "find the sessions that name this model, by name or id")
    .option("--tool <name>", "the same, for a tool")
    .option("--mcp-server <name>", "the same, for an MCP server")
    .option("--skill <name>", "the same, for a skill")
    .option("--component-version <version>", "only those that state this version of it")
    .option("--agent <id>", "only this agent's sessions");
  withOutput(withPeriod(agbom)).action(running(async () => (await import("../commands/agbom.js")).agbom));
}
