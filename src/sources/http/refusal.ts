/** An answer other than success. Its message goes to the sender, so it never quotes the request. */
export class Refusal extends Error {
  constructor(
    readonly status: number,
    message: string,
    readonly retryAfterSeconds?: number,
  ) {
    super(message);
  }
}

export const overloaded = (): Refusal =>
  new Refusal(429, "Too much is waiting to be stored. Send the request again.", 1);

export const unavailable = (): Refusal => new Refusal(503, "The ledger cannot take the request now. Send it again.", 5);

export const NEEDS_SERVER = "HTTP intake needs --database-url: the embedded store does not sync to disk.";
