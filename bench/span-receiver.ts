// An OTLP/gRPC receiver that reads no more of a request than it needs to count the spans that hold a decision.
import { promisify } from "node:util";
import * as grpc from "@grpc/grpc-js";
import protobuf from "protobufjs";

const EXPORT = "/opentelemetry.proto.collector.trace.v1.TraceService/Export";
/** The field numbers of resource_spans, scope_spans, spans, events and name. */
const TO_EVENT_NAME = [1, 2, 2, 11, 2];
const SPAN_DEPTH = 3;
const SPAN_NAME = 5;
const DECISION = "acs.decision";
/** A wrapped MCP step has a span, of this name, only if its decision failed. It is not counted. */
const FAILED_STEP = "acs.step.failure";

function countDecisions(reader: protobuf.Reader, end: number, depth = 0): number {
  let count = 0;
  while (reader.pos < end) {
    const tag = reader.uint32();
    if (depth === SPAN_DEPTH && tag >>> 3 === SPAN_NAME) {
      if (reader.string() === FAILED_STEP) reader.pos = end;
    } else if (tag >>> 3 !== TO_EVENT_NAME[depth]) reader.skipType(tag & 7);
    else if (depth < TO_EVENT_NAME.length - 1) count += countDecisions(reader, reader.uint32() + reader.pos, depth + 1);
    else if (reader.string() === DECISION) count++;
  }
  return count;
}

export async function startSpanReceiver(onRequest?: (bytes: Buffer) => void) {
  const server = new grpc.Server();
  let decisions = 0;
  const take: grpc.handleUnaryCall<Buffer, Buffer> = ({ request }, done) => {
    decisions += countDecisions(protobuf.Reader.create(request), request.length);
    onRequest?.(request);
    done(null, Buffer.alloc(0));
  };
  const asIs = (bytes: Buffer) => bytes;
  server.register(EXPORT, take, asIs, asIs, "unary");
  const port = await promisify(server.bindAsync).call(server, "127.0.0.1:0", grpc.ServerCredentials.createInsecure());
  return { endpoint: `http://127.0.0.1:${port}`, decisions: () => decisions, close: () => server.forceShutdown() };
}
