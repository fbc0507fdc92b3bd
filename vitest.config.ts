import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    // Most files wait on a child process or a service. More than three at once would starve the brokers.
    maxWorkers: 3,
    projects: [
      {
        test: {
          setupFiles: "test/support/setup.ts",
          name: "unit",
          include: ["test/unit/**/*.test.ts"],
          testTimeout: 120_000,
          hookTimeout: 120_000,
        },
      },
      {
        test: {
          name: "integration",
          include: ["test/integration/**/*.test.ts"],
          setupFiles: "test/support/setup.ts",
          globalSetup: "scripts/services/global-setup.ts",
          testTimeout: 300_000,
          hookTimeout: 300_000,
        },
      },
      {
        test: {
          name: "faults",
          include: ["test/faults/*.test.ts"],
          setupFiles: "test/support/setup.ts",
          testTimeout: 300_000,
          hookTimeout: 1_800_000,
        },
      },
    ],
  },
});
