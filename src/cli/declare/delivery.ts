import type { Command } from "commander";

export function declareDelivery(_program: Command): void {}
