import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { compose, datasources, mountedAt } from "../support/compose-stack.js";
import { installCollector, run } from "../support/services.js";

test("the Collector accepts the configuration that the Compose stack gives it", async () => {
  await expect(run(await installCollector(), ["validate", "--config", "deploy/collector.yaml"])).resolves.toBe("");
});

test("the Compose stack publishes ports on loopback only, and pins its images", async () => {
  const services: any[] = Object.values(compose);
  const ports = services.flatMap((service) => service.ports ?? []);
  expect(ports).not.toEqual([]);
  for (const port of ports) expect(port).toMatch(/^127\.0\.0\.1:/);
  for (const image of services.flatMap((service) => service.image ?? [])) expect(image).toMatch(/:v?\d+\.\d+/);
});

test("the Compose stack's files name each other", async () => {
  const read = async (path: string) => parse(await readFile(path, "utf8"));
  const volumes: string[] = Object.values<any>(compose).flatMap((service) => service.volumes ?? []);
  // Docker would make an empty folder of a file that is missing.
  for (const volume of volumes)
    if (volume.startsWith(".")) expect(existsSync(volume.split(":")[0]!), volume).toBe(true);
  for (const { url } of datasources) expect(compose).toHaveProperty(/(\w+):\d+$/.exec(url)![1]!);

  const [{ options }] = (await read("deploy/grafana-dashboards.yaml")).providers;
  expect(mountedAt("grafana", options.path)).toBe("./dashboards/grafana");
  const [{ static_configs: targets }] = (await read("deploy/prometheus.yaml")).scrape_configs;
  expect(targets).toEqual([{ targets: [`worker:${compose.worker.environment.ACS_TRAIL_PORT}`] }]);
});

test("promtool accepts the alert rules, and each fires when it should and not otherwise", async () => {
  const [rules, cases] = ["dashboards/prometheus/alerts.yml", "dashboards/prometheus/alerts.test.yml"];
  await run("promtool", ["check", "rules", "--lint-fatal", rules]);
  await run("promtool", ["test", "rules", cases]);

  const checks = parse(await readFile(cases, "utf8")).tests.flatMap((one) => one.promql_expr_test);
  const manual = await readFile("docs/metrics.md", "utf8");
  for (const { alert, annotations } of parse(await readFile(rules, "utf8")).groups.flatMap((group) => group.rules)) {
    const fires = checks.some(({ expr, exp_samples }) => expr.includes(`"${alert}"`) && exp_samples.length > 0);
    expect([fires, Object.keys(annotations), manual.includes(alert)], alert).toEqual([
      true,
      ["summary", "action"],
      true,
    ]);
  }
});
