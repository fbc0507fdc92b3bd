import { z } from "zod";
import { RULES } from "../../audit/rules/index.js";
import type { RuleSettings } from "../../audit/rules/rule.js";
import { SEVERITIES } from "../../model/event.js";

const setting = { enabled: z.boolean().optional(), severity: z.enum(SEVERITIES).optional() };
const patterns = z.array(z.string().min(1)).default([]);

const ruleOfTwo = z
  .strictObject({
    ...setting,
    untrusted_origins: patterns,
    sensitive_capabilities: patterns,
    sensitive_tools: patterns,
    outward_capabilities: patterns,
    outward_tools: patterns,
  })
  // With one of the three missing the rule could never be raised, and its silence would look like safety.
  .refine(
    (terms) =>
      terms.enabled === false ||
      [
        terms.untrusted_origins,
        [...terms.sensitive_capabilities, ...terms.sensitive_tools],
        [...terms.outward_capabilities, ...terms.outward_tools],
      ].every(({ length }) => length > 0),
    "needs untrusted_origins, sensitive_capabilities or sensitive_tools, and outward_capabilities or outward_tools",
  );

export const rulesSchema: z.ZodType<RuleSettings> = z
  .strictObject({
    ...Object.fromEntries(RULES.map(({ name }) => [name, z.strictObject(setting).optional()])),
    rule_of_two: ruleOfTwo.optional(),
  })
  .prefault({});
