// The mapping as a Tenzir pipeline.
import { COMMON, DECISION_EVENTS, render, type Source, STEP_EVENTS } from "./mapping.js";

/** A `?` keeps an absent member from being a warning. */
const field = (path: string) => path.replace(/[^.]+/g, "$&?").replace(".0?", "[0]?");

/** `each` gets the expression for what the path leads to, in each item if it goes through a list or an object. */
function through(path: string, each = (value: string) => value): string {
  const [holder = "", rest] = path.split(/(?:\[\]|\{\})\./);
  if (rest === undefined) return each(field(path));
  if (path.includes("[]")) return `${field(holder)}.map(item => ${each(`item.${field(rest)}`)})`;
  return `${field(holder)}.keys().map(key => ${each(`${field(holder)}[key].${field(rest)}`)})`;
}

function expression(source: Source | string): string {
  if (typeof source === "string") return JSON.stringify(source);
  switch (source.kind) {
    case "path":
      return through(source.path);
    case "variable":
      return `v_${source.name}?`;
    case "first":
      return `(${source.of.map(expression).join(" else ")})`;
    case "joined":
      return source.parts.map(expression).join(" + ");
    case "count":
      return `${field(source.path)}.length()`;
    case "either":
      return `(${source.yes} if ${field(source.path)} == "${source.equals}" else ${source.no})`;
  }
}

const record = (event: object) => render(event, ({ source }) => expression(source));

function enrichments(paths: string[]): string[] {
  if (paths.length === 0) return [];
  const lists = paths.map((path) => (/[[{]/.test(path) ? `...(${through(path)} else [])` : through(path)));
  const entries = (name: string) =>
    `...v_provenance.where(one => one.${name}? != null).map(one => {name: "acs_provenance_${name}", value: one.${name}, data: one})`;
  return [`v_provenance = [${lists.join(", ")}]`, `v_enrichments = [${entries("origin")}, ${entries("source_id")}]`];
}

const arm = (value: string, statements: string[]) => `  "${value}" => {\n    ${statements.join("\n    ")}\n  }`;
const match = (on: string, arms: string[]) => `match ${on} {\n${arms.join("\n")}\n  _ => {}\n}`;
const milliseconds = (path: string) => `int(${path}.time().since_epoch().count_milliseconds().round())`;

const stepArms = STEP_EVENTS.map(({ method, variables, provenance, event }) =>
  arm(method, [
    ...Object.entries(variables).map(([name, source]) => `v_${name} = ${expression(source)}`),
    ...enrichments(provenance),
    `step = ${record(event)}`,
  ]),
);

export const tqlPipeline = (input: string) => `// parallelism: max
from_file ${JSON.stringify(input)} { read_ndjson raw=true }
where response?.result?.chain_hash? != null
${Object.entries(COMMON)
  .map(([name, path]) => `v_${name} = ${path}`)
  .join("\n")}
v_uid = hash_sha256(v_session + "\\u{0}step:" + v_request).slice(end=32)
v_asked = ${milliseconds("request.params.timestamp")}
v_answered = ${milliseconds("observed_at")}
${match("v_method", stepArms)}
${match(
  "response.result.decision",
  DECISION_EVENTS.map(({ decision, event }) => arm(decision, [`decision = ${record(event)}`])),
)}
select lines = step.print_ndjson(strip_null_fields=true) + "\\n" + decision.print_ndjson(strip_null_fields=true)
to_stdout { write_lines }
`;
