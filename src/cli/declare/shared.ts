import { type Command, InvalidArgumentError, Option } from "commander";
import type { Config } from "../../app/config/schema.js";

// The files here declare commands and no more: each one's code is loaded when it runs, so that start-up stays short.

export interface Call<Options = object> {
  args: string[];
  options: Options & { json?: boolean };
  /** The validated configuration. */
  config(): Promise<Config>;
}

/** Resolves to the exit status, or to nothing for success. */
type Run<Options> = (call: Call<Options>) => Promise<number | undefined>;

export function running<Options>(load: () => Promise<Run<Options>>) {
  return async function (this: Command) {
    const options = this.optsWithGlobals();
    const config = async () => (await import("../../app/config/load.js")).loadConfig(options);
    process.exitCode = await (await load())({ args: this.args, options: options as Call<Options>["options"], config });
  };
}

export const repeated = (value: string, earlier: string[] = []) => [...earlier, value];
export const listed = (value: string, earlier: string[] = []) => [
  ...earlier,
  ...value.split(",").map((item) => item.trim()),
];
export const json = () => new Option("--json", "print the result as JSON");

export function number(value: string): number {
  if (value.trim() === "" || Number.isNaN(Number(value))) throw new InvalidArgumentError("It is not a number.");
  return Number(value);
}
