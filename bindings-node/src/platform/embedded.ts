import { length, packed } from "wasm:packed";
import inflate from "tiny-inflate";

// Base64 of the plain module would gzip a third worse, and the platform's own inflation cannot be had synchronously.
export function embedded(): Uint8Array {
  const deflated = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
  return inflate(deflated, new Uint8Array(length));
}
