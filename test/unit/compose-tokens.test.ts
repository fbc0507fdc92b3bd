import { execFileSync } from "node:child_process";
import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { scratch } from "../support/cli.js";

test("the trial stack keeps the console's token out of its log, and from Prometheus", () => {
  const [cwd, bin] = [scratch(), scratch()];
  const command = '#!/bin/sh\nif [ "$2" = create ]; then echo "acst_$3"; fi\n';
  writeFileSync(join(bin, "acs-trail"), command, { mode: 0o755 });
  const env = { PATH: `${bin}:${process.env.PATH}` };
  const run = (...args: string[]) => String(execFileSync("sh", [resolve("deploy/tokens.sh"), ...args], { cwd, env }));

  expect(run()).not.toContain("acst_");
  expect(["console", "prometheus"].map((name) => statSync(join(cwd, name)).mode & 0o777)).toEqual([0o600, 0o644]);
  expect(run("link")).toContain(`/#token=${readFileSync(join(cwd, "console"))}`);
});
