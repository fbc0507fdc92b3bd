// A process that answers as each HTTP and gRPC backend does, and only counts. Its parent asks for the count by IPC.
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { gunzipSync } from "node:zlib";
import * as grpc from "@grpc/grpc-js";
import protobuf from "protobufjs";

let count = 0;

const exportRequest = protobuf
  .parse(`syntax = "proto3";
    message Request { repeated Resource resources = 1; }
    message Resource { repeated Scope scopes = 2; }
    message Scope { repeated bytes spans = 2; }`)
  .root.lookupType("Request");

function countSpans(body: Buffer) {
  for (const { scopes } of (exportRequest.decode(body) as any).resources) {
    for (const { spans } of scopes) count += spans.length;
  }
}

function countMarks(body: Buffer, mark: string) {
  const before = count;
  for (let at = body.indexOf(mark); at >= 0; at = body.indexOf(mark, at + mark.length)) count++;
  return count - before;
}

/** Undefined is an answer with no content. */
function answer(path: string, type: string | undefined, body: Buffer): object | undefined {
  if (path.startsWith("/_index_template")) return { index_templates: [] };
  if (path.endsWith("/_mapping")) return { index: { mappings: { _meta: { acs_trail: 1 } } } };
  if (path.endsWith("/token")) return { access_token: "token", expires_in: 3599 };
  if (path.endsWith("/ack")) return { acks: { 0: true } };
  if (path.startsWith("/_bulk")) {
    return { errors: false, items: Array(countMarks(body, '{"create":')).fill({ create: { status: 201 } }) };
  }
  if (path.endsWith("/event")) {
    countMarks(body, '"sourcetype":');
    return { text: "Success", code: 0, ackId: 0 };
  }
  if (path.startsWith("/dataCollectionRules")) return void countMarks(body, '"EventUid":');
  if (type === "application/json") countMarks(body, '"startTimeUnixNano":');
  else countSpans(body);
  return {};
}

const web = createServer(async (request, response) => {
  const { url = "", headers } = request;
  const bytes = await buffer(request);
  const json = answer(url, headers["content-type"], headers["content-encoding"] ? gunzipSync(bytes) : bytes);
  response.writeHead(json ? 200 : 204, { "content-type": "application/json" }).end(JSON.stringify(json));
});
await once(web.listen(0, "127.0.0.1"), "listening");

const rpc = new grpc.Server();
const same = (bytes: Buffer) => bytes;
const take: grpc.handleUnaryCall<Buffer, Buffer> = ({ request }, done) => {
  countSpans(request);
  done(null, Buffer.alloc(0));
};
rpc.register("/opentelemetry.proto.collector.trace.v1.TraceService/Export", take, same, same, "unary");
rpc.bindAsync("127.0.0.1:0", grpc.ServerCredentials.createInsecure(), (error, port) => {
  if (error) throw error;
  process.send!({
    url: `http://127.0.0.1:${(web.address() as AddressInfo).port}`,
    grpcUrl: `http://127.0.0.1:${port}`,
  });
});

process.on("message", () => {
  process.send!(count);
  count = 0;
});
process.on("disconnect", () => process.exit());
