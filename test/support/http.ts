import { once } from "node:events";
import { request } from "node:http";
import { text } from "node:stream/consumers";
import pg from "pg";
import { splitFrame } from "../../src/evidence/frame.js";
import { framesOf } from "../../src/ledger/blocks.js";
import { acsTrail, eventually, scratch, startWorker } from "./cli.js";
import { keyOption, query } from "./pipeline.js";
import { freshDatabase } from "./services.js";

export type Ledger = Awaited<ReturnType<typeof freshLedger>>;

export async function freshLedger() {
  const url = await freshDatabase();
  const args = ["--database-url", url, "--data-dir", scratch(), ...keyOption()];
  const run = (...command: string[]) => acsTrail([...command, ...args]);
  return {
    url,
    run,
    token: async (name: string) => (await run("tokens", "create", name)).stdout.trim(),
    serve: (env = {}, port = 0) => serve([...args, "--port", `${port}`], env),
    totals: async () =>
      (await query(url, "select records::int, resent::int, quarantined::int, batches::int from ledger.head"))[0],

    /** The header and bytes of each record that a sender has in the ledger. */
    async storedFrom(name: string) {
      const blocks = await query(url, "select body from ledger.blocks");
      return blocks
        .flatMap(({ body }) => framesOf(body).map(splitFrame))
        .map(({ header, bytes }) => ({ ...JSON.parse(header), bytes }))
        .filter(({ sender }) => sender === `http:${name}`)
        .sort((a, b) => a.position - b.position);
    },

    /** Keeps workers from using a table, until the result is called. */
    async lock(table: string, mode = "exclusive") {
      const client = new pg.Client(url);
      await client.connect();
      await client.query(`begin; lock table ledger.${table} in ${mode} mode`);
      return () => client.end();
    },
  };
}

export async function serve(args: string[], env = {}) {
  const worker = startWorker(args, { env });
  await eventually(() => worker.log().includes("The worker is running"), "the worker").catch(() => {
    throw new Error(worker.log());
  });
  const url = /(https?:\S+)\/healthz/.exec(worker.log())[1];
  return {
    ...worker,
    url,
    post: (token: string, body: string | Buffer, headers = {}, path = "/v1/records") =>
      fetch(url + path, { method: "POST", body, headers: { authorization: `Bearer ${token}`, ...headers } }),

    /** A request whose body the test writes by hand. */
    begin(token: string, headers = {}) {
      const sending = request(`${url}/v1/records`, {
        method: "POST",
        agent: false,
        headers: { authorization: `Bearer ${token}`, connection: "keep-alive", ...headers },
      });
      sending.on("error", () => {}).flushHeaders();
      const answer = once(sending, "response").then(
        async ([response]) => ({ status: response.statusCode, text: await text(response) }),
        () => undefined,
      );
      return { sending, answer };
    },
  };
}

let reports = 0;

/** A native record that is like no other. */
export const report = (session = "reports", more = {}) =>
  JSON.stringify({
    session_id: session,
    request_id: `r${++reports}`,
    failure: { class: "timeout", posture: "fail_open", reported_by: "observed_agent" },
    ...more,
  });
