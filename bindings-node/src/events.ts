import type { EventFields } from "./event-fields.js";

export type EventKind = keyof EventFields;

export type BreakerEvent<Kind extends EventKind = EventKind> = {
  [Each in Kind]: { kind: Each; breaker: string } & EventFields[Each];
}[Kind];

export type Listener<Kind extends EventKind = EventKind> = (event: BreakerEvent<Kind>) => unknown;
