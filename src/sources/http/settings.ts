import { z } from "zod";

export const httpKeys = {
  host: z.string().min(1).default("127.0.0.1"),
  port: z.int().min(0).max(65_535).optional(),
};
