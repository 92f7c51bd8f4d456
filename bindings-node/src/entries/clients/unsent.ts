import { __internal } from "../../index.js";
import type { Anything } from "../../types.js";

const { ignore } = __internal();

/** Closes a request's body that no client was given, since nobody else would. */
export function discardUnsent(body: Anything): void {
  // A fallback has begun to read it.
  if (body?.locked || body?.readableFlowing != null) return;
  // A server's own request belongs to that server, and destroying it would close the connection before the answer.
  if (body?.httpVersion && body.method) return;
  if (body?.getReader) body.cancel().catch(ignore);
  if (!body?.pipe) return;
  // The package form-data does not close its parts.
  for (const part of body._streams ?? []) part?.source?.destroy?.();
  body.destroy?.();
}
