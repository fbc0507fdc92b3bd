import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import staticFiles from "@fastify/static";
import type { FastifyInstance } from "fastify";
import { Refusal } from "../sources/http/refusal.js";

const BUILT = new URL("../../dist/console/", import.meta.url);
const PAGE = new URL("index.html", BUILT);
const VIEWS = ["/", "/sessions", "/sessions/*", "/failures", "/findings"];

const baseOf = (publicUrl: string | undefined) => (publicUrl === undefined ? "/" : new URL(publicUrl).pathname);

/** Some proxies pass the public address's path on, and some take it off. */
export function withoutBase(url: string, publicUrl: string | undefined): string {
  const base = baseOf(publicUrl);
  if (url.startsWith(base)) return url.slice(base.length - 1);
  return url.split("?")[0] === base.slice(0, -1) ? `/${url.slice(base.length - 1)}` : url;
}

/** The page and its files. They hold nothing from the ledger. */
export async function addConsoleRoutes(routes: FastifyInstance, publicUrl: string | undefined): Promise<void> {
  const page = existsSync(PAGE)
    ? (await readFile(PAGE, "utf8")).replace('<base href="/"', `<base href="${baseOf(publicUrl)}"`)
    : undefined;
  for (const view of VIEWS) {
    routes.get(view, async (_, reply) => {
      if (page === undefined) throw new Refusal(501, 'The console is not built. Run "npm run build".');
      return reply.type("text/html; charset=utf-8").send(page);
    });
  }
  // Each file's name holds its hash.
  await routes.register(staticFiles, {
    root: fileURLToPath(new URL("assets", BUILT)),
    prefix: "/assets/",
    index: false,
    immutable: true,
    maxAge: "1y",
  });
}
