import type { EventEmitter } from "node:events";
import {
  status as Code,
  type InterceptingListener,
  type InterceptorOptions,
  type Metadata,
  type NextCall,
  propagate,
} from "@grpc/grpc-js";
import { __internal, type Breaker, type CallOptions, type Context, TimeoutError } from "../../index.js";
import type { CallRules } from "../../rules.js";
import type { Anything } from "../../types.js";
import type { Breakers } from "./breakers.js";
import { GrpcAttempt, type InnerCall, type Received } from "./grpc-attempt.js";
import { breakerName } from "./grpc-rules.js";
import { isIgnored, localStatus, mayRetryAfter, StatusError, statusOf } from "./grpc-status.js";

const { ignore, madeBy, Report, repeats, RULES, systemTimeline } = __internal();

type MessageContext = Parameters<InnerCall["sendMessageWithContext"]>[0];

/** Milliseconds added to the deadline that is passed on, so that the rounding of clocks cannot bring it before ours. */
const ROUNDING = 5;

/** Ends an attempt for a reason on this side. The caller gets its cause. */
class NotTheServer extends Error {}

/** The call that the caller has, over the attempts that the breaker makes of it. */
export class GuardedCall implements InnerCall {
  readonly #method: InterceptorOptions["method_definition"];
  readonly #cancel = new AbortController();
  #listener!: InterceptingListener;
  /** The latest attempt. */
  #attempt: GrpcAttempt | undefined;
  #running = false;
  /** What the caller has sent, for an attempt that has yet to begin. */
  readonly #unsent: ((call: InnerCall) => void)[] = [];
  #ended = false;
  /** What the attempt's own code has given the breaker, unlike a fallback. */
  #received: Received | undefined;
  #onRead = ignore;
  #wanted = false;
  /** Messages that the caller has written, and the server has not yet had room for. */
  #unwritten = 0;
  #hasWritten = false;
  #halfClosed = false;

  constructor(
    private readonly breakers: Breakers<[string, Metadata]>,
    private readonly options: InterceptorOptions,
    private readonly nextCall: NextCall,
  ) {
    this.#method = options.method_definition;
  }

  start(metadata: Metadata, listener?: Partial<InterceptingListener>): void {
    // `InterceptingCall` has filled in what the caller left out.
    this.#listener = listener as InterceptingListener;
    this.#run(metadata.clone()).then(
      // Out of the promise, an error of the caller's callback is an uncaught exception, as it is without a breaker.
      (deliver) => process.nextTick(deliver),
      (error) => process.nextTick(() => this.#fail(error)),
    );
  }

  sendMessage(message: unknown): void {
    this.sendMessageWithContext({}, message);
  }

  sendMessageWithContext(context: MessageContext, message: unknown): void {
    // A writer must not wait for ever on a call that is over.
    if (this.#ended) return void setImmediate(() => context.callback?.());
    const callback: MessageContext["callback"] = (error) => {
      this.#unwritten--;
      context.callback?.(error);
    };
    this.#unwritten++;
    this.#hasWritten = true;
    this.#send((call) => call.sendMessageWithContext({ ...context, callback }, message));
  }

  halfClose(): void {
    this.#halfClosed = true;
    this.#send((call) => call.halfClose());
  }

  startRead(): void {
    this.#wanted = true;
    this.#onRead();
    // An attempt asks for its first message itself.
    if (this.#attempt?.held.passing) this.#attempt.call.startRead();
  }

  cancelWithStatus(code: Code, details: string): void {
    this.#cancel.abort(new StatusError(localStatus(code, details)));
    this.#attempt?.call.cancelWithStatus(code, details);
    this.#onRead();
  }

  getPeer(): string {
    return this.#attempt?.call.getPeer() ?? "unknown";
  }

  getAuthContext(): ReturnType<InnerCall["getAuthContext"]> {
    return this.#attempt?.call.getAuthContext() ?? null;
  }

  get #waitsForCaller(): boolean {
    // In a conversation the caller's next request often waits for the server, so only the first one tells.
    const converses = this.#method.responseStream && this.#hasWritten;
    return this.#method.requestStream && !this.#halfClosed && this.#unwritten === 0 && !converses;
  }

  #send(step: (call: InnerCall) => void): void {
    if (!this.#attempt || !this.#method.requestStream) this.#unsent.push(step);
    if (this.#attempt) step(this.#attempt.call);
  }

  /** Gives what hands the result to the caller. */
  async #run(metadata: Metadata): Promise<() => void> {
    const { path } = this.#method;
    const breaker = this.breakers.find(() => breakerName(path), path, metadata);
    const fallback: Anything = this.breakers.answering.fallback;
    const answering = (error: unknown) => fallback(error, path);
    const options = { ...(fallback && { fallback: answering }), ...this.#callOptions() };
    const stopWatching = this.#watchCaller();
    let answer: unknown;
    try {
      answer = await breaker.execute((context) => this.#begin(breaker, metadata, context), options);
    } finally {
      stopWatching();
    }
    if (this.#received && answer === this.#received) return () => this.#passOn();
    this.#stop();
    return () => this.#answer(answer).catch((error) => this.#fail(error));
  }

  #callOptions(): CallOptions {
    const rules: CallRules<Received> = {
      retry: true,
      retryIf: (error) => mayRetryAfter(error, !this.#method.requestStream),
      failIf: () => false,
      askedWait: () => undefined,
      dropped: ignore,
      neutral: (error) => {
        if (error instanceof StatusError) return isIgnored(error) ? Report.Ignored : undefined;
        if (error instanceof TimeoutError) return this.#waitsForCaller ? Report.Refused : Report.TimedOut;
        return error instanceof NotTheServer ? Report.Ignored : undefined;
      },
      localWait: () => (this.#waitsForCaller ? Infinity : 0),
      succeeded: (_, broke) => {
        (this.#attempt as GrpcAttempt).broke = broke;
      },
    };
    return { signal: this.#cancel.signal, [RULES]: rules } as CallOptions;
  }

  /** Between attempts, no call of grpc-js's is there to notice the caller's deadline or the end of its parent. */
  #watchCaller(): () => void {
    const { parent, propagate_flags: flags = propagate.DEFAULTS } = this.options;
    const inherited = parent && flags & propagate.DEADLINE ? Number(parent.getDeadline()) : Infinity;
    const left = Math.min(Number(this.options.deadline ?? Infinity), inherited) - Date.now();
    const expire = (): void => {
      if (!this.#running) this.cancelWithStatus(Code.DEADLINE_EXCEEDED, "Deadline exceeded");
    };
    if (left <= 0) expire();
    const alarm = left > 0 && left < Infinity ? systemTimeline.set(systemTimeline.now() + left, expire) : undefined;
    const cancel = (): void => this.cancelWithStatus(Code.CANCELLED, "Cancelled by parent call");
    const source: EventEmitter | undefined = flags & propagate.CANCELLATION ? parent : undefined;
    source?.on("cancelled", cancel);
    return () => {
      systemTimeline.cancel(alarm);
      source?.off("cancelled", cancel);
    };
  }

  async #begin(breaker: Breaker, metadata: Metadata, context: Context): Promise<Received> {
    const { requestStream, responseStream } = this.#method;
    // A deadline would also end a stream that is healthy.
    const ours = responseStream ? Infinity : Date.now() + context.remaining + ROUNDING;
    const theirs = Number(this.options.deadline ?? Infinity);
    // The caller must not have the headers of an attempt that a retry replaces.
    const early = requestStream || !repeats(breaker) ? this.#listener : undefined;
    let attempt: GrpcAttempt;
    try {
      attempt = new GrpcAttempt(
        this.nextCall({ ...this.options, deadline: Math.min(ours, theirs) }),
        responseStream,
        early,
      );
      this.#attempt = attempt;
      attempt.call.start(metadata.clone(), attempt);
    } catch (cause) {
      throw new NotTheServer("the call could not begin", { cause });
    }
    for (const step of requestStream ? this.#unsent.splice(0) : this.#unsent) step(attempt.call);
    if (responseStream) attempt.call.startRead();
    try {
      return await this.#await(attempt, context);
    } catch (error) {
      if ((error as StatusError).code !== Code.DEADLINE_EXCEEDED || ours > theirs || context.remaining > 0) throw error;
      // This process was held up, and then heard of the deadline that it passed on before its own timer.
      throw madeBy(
        breaker.name,
        new TimeoutError(`the call through breaker ${JSON.stringify(breaker.name)} timed out`),
      );
    }
  }

  async #await(attempt: GrpcAttempt, { signal }: Context): Promise<Received> {
    this.#running = true;
    signal.addEventListener("abort", () => {
      this.#running = false;
      attempt.call.cancelWithStatus(Code.CANCELLED, "Cancelled by the breaker");
    });
    try {
      this.#received = await attempt.judged;
      return this.#received;
    } finally {
      this.#running = false;
    }
  }

  #passOn(): void {
    const attempt = this.#attempt as GrpcAttempt;
    this.#unsent.length = 0;
    this.#wanted = false;
    attempt.held.passTo(this.#listener);
    if (this.#wanted && this.#method.responseStream) attempt.call.startRead();
  }

  /** Ends the last attempt, and lets a writer whose message was never sent go on. */
  #stop(): void {
    this.#ended = true;
    this.#attempt?.call.cancelWithStatus(Code.CANCELLED, "Cancelled by the breaker");
    const nowhere: Anything = { sendMessageWithContext: this.sendMessageWithContext.bind(this), halfClose: ignore };
    for (const step of this.#unsent.splice(0)) step(nowhere);
  }

  #fail(error: unknown): void {
    this.#stop();
    if (error && error === this.#attempt?.error) this.#passOn();
    else this.#listener.onReceiveStatus(statusOf(error instanceof NotTheServer ? error.cause : error));
  }

  /** Gives the caller a fallback's responses, as fast as it reads them. */
  async #answer(answer: Anything): Promise<void> {
    const { signal } = this.#cancel;
    const { responseStream } = this.#method;
    if (responseStream ? answer != null && !answer[Symbol.iterator] && !answer[Symbol.asyncIterator] : answer == null) {
      throw new TypeError(
        `the fallback for ${this.#method.path} must give ${responseStream ? "an iterable" : "a response"}`,
      );
    }
    for await (const message of responseStream ? (answer ?? []) : [answer]) {
      if (responseStream && !this.#wanted && !signal.aborted) {
        await new Promise<void>((resolve) => {
          this.#onRead = resolve;
        });
      }
      signal.throwIfAborted();
      this.#wanted = false;
      this.#listener.onReceiveMessage(message);
    }
    process.nextTick(() => this.#listener.onReceiveStatus(localStatus(Code.OK, "OK")));
  }
}
