import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";

const MOVE_POSITIONS = "update ledger.streams";
const COPY_RECORDS = "copy ledger.blocks";
/** The whole message: its type, its length and its text. */
const COMMIT = Buffer.from("Q\0\0\0\x0bcommit\0", "latin1");

/** Points in a transaction that stores records. Each is reached when the message comes, before it is passed on. */
export type Moment = "positions" | "copy" | "commit" | "committed";

interface Trap {
  moment: Moment;
  /** The message is passed on unless this cuts the connection. `port` is the connection's, as Postgres sees it. */
  spring(connection: { cut(): void; port: number }): void;
}

/** Stands between one worker and Postgres, so that a fault can strike at a chosen point of a transaction. */
export async function startProxy(databaseUrl: string) {
  const url = new URL(databaseUrl);
  const target = { host: url.hostname, port: Number(url.port) };
  const sockets = new Set<Socket>();
  let trap: Trap | undefined;

  const server = createServer({ noDelay: true }, (worker) => {
    const postgres = connect({ ...target, noDelay: true });
    let stage: Moment | undefined;
    const cut = () => {
      for (const socket of [worker, postgres]) socket.destroy();
    };
    const reach = (moment: Moment) => {
      stage = moment;
      if (trap?.moment !== moment) return;
      const { spring } = trap;
      trap = undefined;
      spring({ cut, port: postgres.localPort! });
    };
    worker.on("data", (bytes: Buffer) => {
      if (bytes.includes(MOVE_POSITIONS)) reach("positions");
      else if (bytes.includes(COPY_RECORDS)) reach("copy");
      else if (stage === "copy" && bytes.equals(COMMIT)) reach("commit");
    });
    postgres.on("data", (bytes: Buffer) => {
      if (stage === "commit" && bytes.includes("COMMIT")) reach("committed");
    });
    for (const [from, to] of [
      [worker, postgres],
      [postgres, worker],
    ] as const) {
      sockets.add(from);
      from.pipe(to);
      from.on("error", cut).on("close", () => sockets.delete(from));
    }
  });
  await once(server.listen(0, url.hostname), "listening");
  url.port = String((server.address() as AddressInfo).port);

  return {
    url: url.href,
    /** Acts once, the next time that the worker reaches `moment`. */
    at(moment: Moment, spring: Trap["spring"]) {
      trap = { moment, spring };
    },
    close() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}
