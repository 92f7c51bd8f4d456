import {
  status as Code,
  type InterceptingListener,
  type Metadata,
  type NextCall,
  type StatusObject,
} from "@grpc/grpc-js";
import { __internal } from "../../index.js";
import type { BodyBroke } from "../../rules.js";
import { outcome } from "./grpc-rules.js";
import { isIgnored, StatusError } from "./grpc-status.js";
import { Held } from "./held.js";

const { ignore, Report } = __internal();

export type InnerCall = ReturnType<NextCall>;

/** What `failIf` sees: the response, or the first of a stream, if there was one. */
export interface Received {
  code: Code;
  message: unknown;
}

/** One attempt. It holds back what it receives until the breaker has judged it. */
export class GrpcAttempt implements InterceptingListener {
  /** Settles at the status, or at the first message of a stream. It rejects unless the server has shown that it works. */
  readonly judged: Promise<Received>;
  readonly held = new Held<InterceptingListener>();
  /** Counts a failure of a stream whose attempt has ended as a success. */
  broke: BodyBroke | undefined;
  error: StatusError | undefined;
  #resolve!: (received: Received) => void;
  #reject!: (error: StatusError) => void;
  #message: unknown;

  /** `early` gets the headers at once. */
  constructor(
    readonly call: InnerCall,
    private readonly streams: boolean,
    private readonly early: InterceptingListener | undefined,
  ) {
    this.judged = new Promise((resolve, reject) => {
      this.#resolve = resolve;
      this.#reject = reject;
    });
    // Nobody waits for one that could not be started.
    this.judged.catch(ignore);
  }

  onReceiveMetadata(metadata: Metadata): void {
    if (this.early) this.early.onReceiveMetadata(metadata);
    else this.held.add((listener) => listener.onReceiveMetadata(metadata));
  }

  onReceiveMessage(message: unknown): void {
    if (this.streams) {
      this.#resolve({ code: Code.OK, message });
    } else if (this.#message != null) {
      this.call.cancelWithStatus(Code.UNIMPLEMENTED, "Too many responses received");
      return;
    } else if (message != null) {
      this.#message = message;
      // The status comes only once all has been read.
      this.call.startRead();
    }
    this.held.add((listener) => listener.onReceiveMessage(message));
  }

  onReceiveStatus(status: StatusObject): void {
    const { code } = status;
    const error = outcome(code) === "success" ? undefined : new StatusError(status);
    this.error = error;
    this.held.add((listener) => {
      if (error && !isIgnored(status)) {
        this.broke?.(code === Code.DEADLINE_EXCEEDED ? Report.BodyTimedOut : Report.BodyFailed, error);
      }
      listener.onReceiveStatus(status);
    });
    if (error) this.#reject(error);
    else this.#resolve({ code, message: this.#message });
  }
}
