// The mapping as statements of the Collector's transform processor. Each event is one `Format` of ready JSON text,
// which spares the Collector building and serialising maps. OTTL has no loop, so lists are read only as far as the
// workload needs.
import { COMMON, DECISION_EVENTS, render, type Slot, type Source, STEP_EVENTS } from "./mapping.js";

const MOST_ARGUMENTS = 3;
const MOST_COMPONENTS = 10;

const quoted = JSON.stringify;
const held = (name: string) => `log.attributes["${name}"]`;
const keys = (path: string) => path.replace(/\.?([^.]+)/g, (_, key) => (key === "0" ? "[0]" : `["${key}"]`));
const inBody = (path: string) => `log.body${keys(path)}`;

/** What an expression cannot do is added to `statements`. */
function expression(source: Source | string, statements: string[]): string {
  if (typeof source === "string") return quoted(source);
  const all = (sources: (Source | string)[]) => `[${sources.map((one) => expression(one, statements)).join(", ")}]`;
  switch (source.kind) {
    case "path":
      return source.path.includes("[]") ? `[${inBody(source.path.replace("[]", ".0"))}]` : inBody(source.path);
    case "variable":
      return held(source.name);
    case "first":
      return `Coalesce(${all(source.of)})`;
    case "joined":
      return `Concat(${all(source.parts)}, "")`;
    case "count":
      return `Len(${inBody(source.path)})`;
    case "either":
      statements.push(
        `set(log.cache["either"], ${source.no})`,
        `set(log.cache["either"], ${source.yes}) where ${inBody(source.path)} == "${source.equals}"`,
      );
      return 'log.cache["either"]';
  }
}

function formatted(event: object, statements: string[]): string {
  const values: string[] = [];
  const format = render(event, ({ type, source }: Slot) => {
    const value = expression(source, statements);
    if (type === "text") values.push(value);
    else if (type === "optional") values.push(`Trim(String([${value}]), "[]")`);
    else values.push(source.kind === "variable" && source.name !== "enrichments" ? value : asJson(value));
    return type === "text" ? "%q" : "%v";
  });
  return `Format(${quoted(format)}, [${values.join(", ")}])`;
}

const asJson = (value: string) => `Coalesce([String(${value}), "null"])`;

/** Statements that leave the enrichments, as JSON text, in their variable. */
function enrichments(paths: string[]): string[] {
  const list = 'log.cache["list"]';
  const add = (provenance: string, guard = "") =>
    ["origin", "source_id"].map((name) => {
      const entry = quoted(`%s,{"name":"acs_provenance_${name}","value":%q,"data":%s}`);
      const value = `${provenance}["${name}"]`;
      return `set(${list}, Format(${entry}, [Coalesce([${list}, ""]), ${value}, String(${provenance})])) where ${guard}${value} != nil`;
    });
  const statements = paths.flatMap((path) => {
    const [holder = "", rest] = path.split(/(?:\[\]|\{\})\./);
    if (rest === undefined) return add(inBody(path));
    const items = inBody(holder);
    if (path.includes("[]")) {
      const item = (_: unknown, index: number) =>
        add(`${items}[${index}]${keys(rest)}`, `${items} != nil and Len(${items}) > ${index} and `);
      return Array.from({ length: path.includes("agbom.components") ? MOST_COMPONENTS : 1 }, item).flat();
    }
    const values = 'log.cache["values"]';
    const each = (_: unknown, index: number) =>
      add(`${values}[${index}]${keys(rest)}`, `Len(${values}) > ${index} and `);
    return [`set(${values}, Values(${items}))`, ...Array.from({ length: MOST_ARGUMENTS }, each).flat()];
  });
  const finish = `set(${held("enrichments")}, Concat(["[", TrimPrefix(${list}, ","), "]"], "")) where ${list} != nil`;
  return paths.length > 0 ? [...statements, finish] : [];
}

const milliseconds = (path: string) => `UnixMilli(Time(${inBody(path)}, "%Y-%m-%dT%H:%M:%S.%LZ"))`;
const group = (condition: string, statements: string[]) => ({ context: "log", conditions: [condition], statements });

/** Turns a parsed record into the two lines of its events, and a record that is no step into nothing. */
export const logStatements = () => [
  group(`${inBody("response.result.chain_hash")} != nil`, [
    ...Object.entries(COMMON).map(([name, path]) => `set(${held(name)}, ${inBody(path)})`),
    `set(${held("decision")}, ${inBody("response.result.decision")})`,
    `set(${held("uid")}, Substring(SHA256(Concat([${held("session")}, ${held("request")}], "\\x00step:")), 0, 32))`,
    `set(${held("asked")}, ${milliseconds("request.params.timestamp")})`,
    `set(${held("answered")}, ${milliseconds("observed_at")})`,
  ]),
  ...STEP_EVENTS.map(({ method, variables, provenance, event }) => {
    const statements = Object.entries(variables).map(([name, from]) => `set(${held(name)}, ${expression(from, [])})`);
    statements.push(...enrichments(provenance));
    const step = formatted(event, statements);
    return group(`${held("method")} == "${method}"`, [...statements, `set(${held("step")}, ${step})`]);
  }),
  ...DECISION_EVENTS.map(({ decision, event }) =>
    group(`${held("decision")} == "${decision}"`, [
      `set(log.body, Concat(["", ${held("step")}, ${formatted(event, [])}, ""], "\\n"))`,
    ]),
  ),
  { context: "log", statements: [`set(log.body, "") where ${held("decision")} == nil`, "set(log.attributes, {})"] },
];
