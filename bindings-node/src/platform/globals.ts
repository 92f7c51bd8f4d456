// Jest's jsdom hides some of Node's globals. build.js sends each use of these four here.

type Globals = Pick<typeof globalThis, "ReadableStream" | "Request" | "TextDecoder" | "TextEncoder">;

/** Each is looked up as it is used, since a test may install its own at any time. */
export const __globals = /* @__PURE__ */ new Proxy(globalThis as Globals, {
  get: (scope, name: keyof Globals) =>
    scope[name] ?? globalThis.process?.getBuiltinModule?.("node:vm").runInThisContext(name),
});
