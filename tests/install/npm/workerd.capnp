using Workerd = import "/workerd/workerd.capnp";

const config :Workerd.Config = (
  services = [
    (name = "main", worker = (
      compatibilityDate = "2025-01-01",
      modules = [
        (name = "worker.js", esModule = embed "out/worker.js"),
        (name = "libbreaker.wasm", wasm = embed "out/libbreaker.wasm"),
      ],
      bindings = [(name = "API", fromEnvironment = "API"), (name = "SELF", service = "main")],
    )),
    (name = "internet", network = (allow = ["127.0.0.1/32"])),
  ],
);
