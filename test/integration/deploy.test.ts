import { readFile } from "node:fs/promises";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { installCollector, run } from "../support/services.js";

test("the Collector accepts the configuration that the Compose stack gives it", async () => {
  await expect(run(await installCollector(), ["validate", "--config", "deploy/collector.yaml"])).resolves.toBe("");
});

test("the Compose stack publishes ports on loopback only, and pins its images", async () => {
  const services: any[] = Object.values(parse(await readFile("docker-compose.yml", "utf8")).services);
  const ports = services.flatMap((service) => service.ports ?? []);
  expect(ports).not.toEqual([]);
  for (const port of ports) expect(port).toMatch(/^127\.0\.0\.1:/);
  for (const image of services.flatMap((service) => service.image ?? [])) expect(image).toMatch(/:\d+\.\d+/);
});
