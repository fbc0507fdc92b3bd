// In PGlite, initdb is slow and takes much memory. It runs once, here, and every embedded store starts as a copy.
import { writeFile } from "node:fs/promises";
import { PGlite } from "@electric-sql/pglite";

const engine = await PGlite.create();
// The wasm heap holds the buffers, and the system caches the files anyway.
await engine.exec("alter system set shared_buffers = '16MB'");
// A file that is kept for reuse holds content that may since have been erased. Crash recovery must see this too.
await engine.exec("alter system set wal_recycle = off");
await engine.exec("checkpoint");
await writeFile("dist/blank-store.tar.gz", (await engine.dumpDataDir("gzip")).stream());
await engine.close();
