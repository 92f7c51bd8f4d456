using Workerd = import "/workerd/workerd.capnp";

const modules :List(Workerd.Worker.Module) = [
  (name = "worker.js", esModule = embed "out/worker.js"),
  (name = "libbreaker.wasm", wasm = embed "out/libbreaker.wasm"),
];

const config :Workerd.Config = (
  services = [
    (name = "main", worker = (
      compatibilityDate = "2025-01-01",
      modules = .modules,
      bindings = [
        (name = "API", fromEnvironment = "API"),
        (name = "SELF", service = "main"),
        (name = "COMPAT", service = "compat"),
      ],
    )),
    (name = "compat", worker = (
      compatibilityDate = "2025-01-01",
      compatibilityFlags = ["nodejs_compat"],
      modules = .modules,
    )),
    (name = "internet", network = (allow = ["127.0.0.1/32"])),
  ],
);
