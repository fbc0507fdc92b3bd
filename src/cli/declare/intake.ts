import type { Command } from "commander";

export function declareIntake(_program: Command): void {}
