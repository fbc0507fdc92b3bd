import { z } from "zod";

export const retentionKeys = {
  retention: z.strictObject({ days: z.int().min(1).max(36_500).optional() }).prefault({}),
};
