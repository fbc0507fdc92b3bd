import type { Command } from "commander";

export function declareShip(_program: Command): void {}
