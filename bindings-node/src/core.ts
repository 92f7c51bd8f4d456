// What goes with the generated bridge.ts.

import { Column, type Core, RECORD_VALUES, RECORDS_SHOWN, Slot } from "./bridge.js";

export interface Engine {
  core: Core;
  /** The numbers that both sides share. Ask again after each call into the core. */
  buffer(): Float64Array;
}

/** What a breaker's handle says of its fleet. */
export interface Member {
  readonly id: number;
  readonly parent?: { readonly inFleet: boolean } | undefined;
  readonly clearedInFleet?: boolean;
}

/** Names and values from `process.env`. Without them the addon reads those of the process. */
export type Variables = [name: string, value: string][] | undefined;

/** What only the napi engine has. */
export interface Native {
  pathOf(path: string | URL): string;
  variables(): Variables;
  load(path: string, variables: Variables): string;
  setVariables(registry: number, variables: Variables): void;
  reload(registry: number): string;
  watch(registry: number, ping: () => void): boolean;
  noteErrorType(breaker: number, name: string): void;
  /** It is reached by way of this, so that a browser's bundle does not have it. */
  noteError(breaker: Member, error: unknown): void;
  /** Next.js warns of any mention of `process.on` in the build for its edge runtime. */
  atExit(action: () => void): void;
  listChanged(): number;
  exchange(registry: number, last: boolean): Promise<boolean>;
  closeNow(registry: number): void;
}

/** What is used of an `AsyncLocalStorage`. */
export interface Carrier {
  run<T>(store: unknown, action: () => T): T;
  getStore(): unknown;
  disable?(): void;
}

/** Stands for a time or a number that is absent. */
export const NONE = -1;

export const RECORD_LENGTH = Column.Values + RECORD_VALUES;
export const BUFFER_LENGTH = Slot.Records + RECORDS_SHOWN * RECORD_LENGTH;
