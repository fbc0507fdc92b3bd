import { mkdtemp, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { parseAllDocuments, stringify } from "yaml";
import { cached } from "../../scripts/services/cache.js";
import { run } from "../../scripts/services/process.js";

const RULES = join(import.meta.dirname, "rules");
const REQUIREMENTS = join(import.meta.dirname, "requirements.txt");
export const SEARCHES = join(import.meta.dirname, "../searches");

const SOURCETYPE = 'sourcetype="acs:ocsf"';
/** Splunk names the items of a list with braces. */
const SPLUNK_PIPELINE = {
  name: "acs-trail",
  priority: 10,
  transformations: [{ type: "field_name_mapping", mapping: { "finding_info.types": "finding_info.types{}" } }],
};
const MOST_GROUPS = 1000;

interface Correlation {
  "group-by": [string];
  timespan: string;
  condition: { gte: number };
}

async function installSigma(): Promise<string> {
  const dir = await cached("sigma", REQUIREMENTS, async (venv) => {
    await run("python3", ["-m", "venv", venv]);
    await run(join(venv, "bin/python"), ["-m", "pip", "install", "--quiet", "--requirement", REQUIREMENTS]);
  });
  return join(dir, "bin/python");
}

/** Every search, by its path under `SEARCHES`. */
export async function generateSearches(): Promise<Map<string, string>> {
  const python = await installSigma();
  const folder = await mkdtemp(join(tmpdir(), "acs-trail-sigma-"));
  const write = async (name: string, documents: unknown[]) => {
    await writeFile(join(folder, name), documents.map((document) => stringify(document)).join("---\n"));
    return join(folder, name);
  };
  const convert = async (documents: unknown[], ...options: string[]) =>
    run(python, ["-m", "sigma.cli.main", "convert", ...options, await write("rule.yml", documents)]);
  try {
    const pipeline = await write("pipeline.yml", [SPLUNK_PIPELINE]);
    const searches = new Map<string, string>();
    for (const file of (await readdir(RULES)).sort()) {
      const name = basename(file, ".yml");
      const documents = parseAllDocuments(await readFile(join(RULES, file), "utf8")).map((document) => document.toJS());
      searches.set(`splunk/${name}.spl`, forSplunk(await convert(documents, "-t", "splunk", "-p", pipeline)));
      const [base, counting] = documents;
      const query = await convert([base], "-t", "opensearch_lucene", "-f", "dsl_lucene", "--without-pipeline");
      const body = { ...JSON.parse(query), ...(counting && aggregationOf(counting.correlation)) };
      searches.set(`opensearch/${name}.json`, `${JSON.stringify(body, null, 2)}\n`);
    }
    return searches;
  } finally {
    await rm(folder, { recursive: true });
  }
}

/** HEC keeps an event as often as it is delivered, so duplicates go before anything is counted. */
function forSplunk(query: string): string {
  const [search, ...stages] = query.split("\n").filter((line) => line.trim() !== "");
  return [`${SOURCETYPE} (${search})`, "| dedup metadata.uid", ...stages, ""].join("\n");
}

/** sigma-cli's Lucene backend has no correlations. This counts as its Splunk backend does, in fixed windows. */
function aggregationOf({ "group-by": [field], timespan, condition }: Correlation) {
  const windows = { date_histogram: { field: "time", fixed_interval: timespan, min_doc_count: condition.gte } };
  const withBurst = { buckets_path: { windows: "windows._bucket_count" }, script: "params.windows > 0" };
  return {
    size: 0,
    aggs: {
      groups: {
        terms: { field, size: MOST_GROUPS, min_doc_count: condition.gte },
        aggs: { windows, with_burst: { bucket_selector: withBurst } },
      },
    },
  };
}
