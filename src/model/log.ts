/** Log lines are whole sentences, and never hold record content or secrets. */
export interface Log {
  info(message: string): void;
  warn(message: string): void;
  /** Kept for what needs an operator. */
  error(message: string): void;
}
