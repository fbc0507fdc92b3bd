// Each route of the API, and each first load of the console, on a small store and on a large one.
import { addressOf, bearing, type Parameters } from "../test/support/api.js";
import { serve } from "../test/support/http.js";
import { largeStore, type Store, smallStore } from "./large-store.js";
import { agree, median, table, under } from "./measure.js";

const SAMPLES = Number(process.env.BENCH_SAMPLES ?? 40);
/** A route that takes seconds gets fewer samples, and its 95th percentile is then its slowest. */
const PATIENCE_MS = 20_000;
const LEAST_SAMPLES = 3;
const TARGET_MS = 300;
const DAY = { since: "24h" };

/** `then` is asked for once the answer has come. */
type Call = [path: string, parameters?: Parameters, then?: Call];
type Timings = Map<string, number[]>;

function routesOf({ usual, long }: Store): Record<string, Call> {
  const ofBoth = (path: string, parameters: (step: Store["usual"]) => Parameters): [string, Call][] => [
    [path, [path, parameters(usual)]],
    [`${path}, long session`, [path, parameters(long)]],
  ];
  const plain = ["whoami", "openapi.json", "status", "checkpoints", "notices", "sessions", "findings"];
  return Object.fromEntries([
    ...plain.map((path) => [path, [path]]),
    ...["overview", "steps", "failures", "incidents"].map((path) => [path, [path, DAY]]),
    ...["../healthz", "../readyz", "../metrics", "../"].map((path) => [path.slice(2), [path]]),
    ["sessions, by a request id", ["sessions", { id: usual.request }]],
    ["steps/groups, by tool", ["steps/groups", { ...DAY, by: "tool" }]],
    ["failures/groups, by time", ["failures/groups", { ...DAY, by: "time" }]],
    ...["action", "step", "content"].flatMap((path) => ofBoth(path, (step) => step)),
    ...["session", "session/steps", "verification", "bundle"].flatMap((path) =>
      ofBoth(path, ({ session }) => ({ session })),
    ),
  ]);
}

/** What the page asks for, all at once, when it is opened on a view. */
function viewsOf({ usual, long }: Store): Record<string, Call[]> {
  const session = (step: Store["usual"]): Call[] => [
    ["session", { session: step.session }],
    ["session/steps", { session: step.session, limit: 200 }],
    ["action", step],
    ["step", step],
  ];
  return {
    Overview: [["overview", DAY], ["status"], ["findings", { ...DAY, limit: 8 }]],
    Sessions: [["sessions"]],
    "Session, at a step": session(usual),
    "Long session, at its last step": session(long),
    Failures: [
      ["overview", DAY, ["failures/groups", { ...DAY, by: "time", interval: "15m", limit: 1000 }]],
      ["failures", DAY],
      ["incidents", { ...DAY, kind: "outage" }],
    ],
    Findings: [["findings"]],
  };
}

const p95 = (values: number[]) => values.toSorted((a, b) => a - b)[Math.ceil(values.length * 0.95) - 1]!;

export async function api() {
  const [small, large] = [await measure(await smallStore()), await measure(await largeStore())];
  console.log(`\nSmall store: ${small.about}.\nLarge store: ${large.about}.`);
  const rows = (kind: "routes" | "views") =>
    [...large[kind].keys()].map((name) => [
      name,
      ...[small, large].map((run) => run[kind].get(name)!).flatMap((times) => [median(times), p95(times)]),
    ]);
  const head = ["Small, p50", "Small, p95", "Large, p50", "Large, p95"];
  table(
    `Milliseconds for a route, under /v1 if it has no slash before it, in up to ${SAMPLES} requests after one that is not counted`,
    [["Route", ...head], ...rows("routes")],
  );
  table("Milliseconds until a view of the console has all its first answers", [["View", ...head], ...rows("views")]);
  for (const [name, times] of large.views) {
    under(`p95 ms of the view ${name} at ${large.steps.toLocaleString("en-US")} steps`, p95(times), TARGET_MS);
  }
}

async function measure(store: Store) {
  const { ledger, about, steps } = store;
  const token = (await ledger.run("tokens", "create", "bench", "--rights", "read,content")).stdout.trim();
  // A slow route should show as a figure, and not end the run.
  const worker = await serve([...ledger.args, "--port", "0"], {
    ACS_TRAIL_HTTP_QUERY_TIMEOUT_SECONDS: "300",
    ACS_TRAIL_HTTP_EVIDENCE_TIMEOUT_SECONDS: "300",
  });
  const get = (...[path, parameters]: Call) => fetch(addressOf(worker.url, path, parameters), bearing(token));

  async function load(calls: Call[]): Promise<number> {
    const started = performance.now();
    await Promise.all(
      calls.map(async (call) => {
        const response = await get(...call);
        if (!response.ok) throw new Error(`/v1/${call[0]} gave ${response.status}: ${await response.text()}`);
        await response.body!.pipeTo(new WritableStream());
        if (call[2]) await load([call[2]]);
      }),
    );
    return performance.now() - started;
  }

  async function timeEach(loads: [string, Call[]][]): Promise<Timings> {
    const timings: Timings = new Map();
    for (const [name, calls] of loads) {
      const samples = Math.min(SAMPLES, Math.max(LEAST_SAMPLES, Math.floor(PATIENCE_MS / (await load(calls)))));
      const times = [];
      while (times.length < samples) times.push(await load(calls));
      timings.set(name, times);
    }
    return timings;
  }

  try {
    const routes = Object.entries(routesOf(store));
    const { paths } = (await (await get("openapi.json")).json()) as { paths: Record<string, { get?: object }> };
    const timed = new Set(routes.map(([, [path]]) => path).filter((path) => !path.startsWith("..")));
    // A route with its ids in the path runs the same handler as its twin.
    const served = Object.keys(paths).filter((path) => paths[path].get && !path.includes("{"));
    agree("routes timed", timed.size, served.length);
    return {
      about,
      steps,
      views: await timeEach(Object.entries(viewsOf(store))),
      routes: await timeEach(routes.map(([name, call]) => [name, [call]])),
    };
  } finally {
    await worker.stop();
  }
}
