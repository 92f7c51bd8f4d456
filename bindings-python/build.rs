fn main() {
    // On macOS, a build without maturin needs these to leave Python's own symbols to the interpreter.
    pyo3_build_config::add_extension_module_link_args();
}
