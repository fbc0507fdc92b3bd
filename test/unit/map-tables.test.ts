import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { FAILURE_CLASSES } from "../../src/acs/protocol.js";
import { toOcsf } from "../../src/map/ocsf.js";
import { toSpans } from "../../src/map/spans.js";
import { type Attributes, ocsfTable, otelTable } from "../../src/map/tables.js";
import { answered, plain, step, TIMEOUT } from "../support/map-events.js";
import { hasPublicData, publicData } from "../support/public-data.js";

const upstream = (name: string) => JSON.parse(readFileSync(publicData("acs/schemas/trace", name), "utf8")).properties;
const sorted = (names: string[] = []) => names.toSorted();
const named = (attributes: Attributes, level: string) =>
  sorted(Object.keys(attributes).filter((name) => attributes[name]?.level === level));
const at = (object: any, path: string) => path.split(".").reduce((value, member) => value?.[member], object);

test("both tables cover the same methods", () => {
  expect(sorted(Object.keys(ocsfTable.methods))).toEqual(sorted(Object.keys(otelTable.methods)));
});

describe.skipIf(!hasPublicData)("against upstream's tables", () => {
  test("spans and their attributes", () => {
    const theirs = upstream("otel-mapping.json");
    const everyStep: string[] = theirs.step_span_attributes.properties.required_attributes.default;
    expect(sorted(Object.keys(otelTable.methods))).toEqual(sorted(Object.keys(theirs.step_to_span.default)));
    for (const [method, row] of Object.entries<any>(theirs.step_to_span.default)) {
      const { span, attributes } = otelTable.methods[method]!;
      expect(span).toBe(row.span_name);
      expect(named(attributes, "required")).toEqual(
        sorted(row.required_attributes).filter((name) => !everyStep.includes(name)),
      );
      expect(named(attributes, "conditional")).toEqual(sorted(row.conditional_attributes));
      expect(named(attributes, "optional")).toEqual(sorted(row.optional_attributes));
      expect(Object.keys(toSpans(step(method))[0]!.attributes)).toEqual(
        expect.arrayContaining([...everyStep, ...row.required_attributes]),
      );
    }
  });

  test("span events", () => {
    const { decision_event, decision_failure_event } = upstream("otel-mapping.json");
    for (const [ours, { properties }] of [
      [otelTable.decision, decision_event],
      [otelTable.failure, decision_failure_event],
    ]) {
      expect(ours.event).toBe(properties.event_name.const);
      expect(named(ours.attributes, "required")).toEqual(sorted(properties.required_attributes.default));
      expect(named(ours.attributes, "conditional")).toEqual(sorted(properties.conditional_attributes.default));
    }
    expect(FAILURE_CLASSES).toEqual(decision_failure_event.properties.attribute_values.default["acs.failure.class"]);
  });

  test("OCSF classes and activities", () => {
    const theirs = upstream("ocsf-mapping.json").step_to_class.default;
    expect(sorted(Object.keys(ocsfTable.methods))).toEqual(sorted(Object.keys(theirs)));
    for (const [method, { _note, ...row }] of Object.entries<any>(theirs)) {
      expect(toOcsf(step(method), { allowClass: 6002 })[0]).toMatchObject(row);
    }
  });

  test("OCSF decisions", () => {
    const { decision_class, severity_mapping } = upstream("ocsf-mapping.json");
    const rules = decision_class.properties;
    for (const decision of Object.keys(severity_mapping.default)) {
      const [, event] = plain(toOcsf(step(undefined, answered(decision)), { allowClass: 2004 }));
      expect(event).toMatchObject({
        class_uid: rules.class_uid.const,
        severity_id: severity_mapping.default[decision],
        action_id: rules.action_mapping.default[decision],
        disposition_id: rules.disposition_mapping.default[decision],
        is_alert: rules.alert_mapping.default[decision],
        metadata: { profiles: rules.profiles.default },
      });
      for (const path of rules.required_fields.default) expect(at(event, path), path).toBeDefined();
      for (const path of Object.keys(rules.evidence_fields.default))
        expect(at(event.evidences[0], path), path).toBeDefined();
      for (const name of [...rules.acs_fields.default, ...rules.join_fields.default])
        expect(event.unmapped.acs).toHaveProperty(name);
    }

    const [, allow] = plain(toOcsf(step(undefined, { failures: [TIMEOUT] }), { allowClass: 6002 }));
    for (const path of rules.allow_class.properties.required_fields.default)
      expect(at(allow, path), path).toBeDefined();
    expect(Object.keys(allow.unmapped.acs.failure)).toEqual(rules.late_decision.properties.failure_fields.default);
    expect(Object.values(ocsfTable.late_decision_types)).toEqual(rules.late_decision.properties.finding_types.default);
  });
});
