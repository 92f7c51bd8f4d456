fn main() {
    if std::env::var("CARGO_CFG_TARGET_FAMILY").is_ok_and(|family| family == "wasm") {
        // The core does not recurse. Below the default megabyte of stack, each address is a byte shorter.
        println!("cargo::rustc-link-arg=-zstack-size=131072");
        // These tell reach.js what each function and constant refers to.
        println!("cargo::rustc-link-arg=--emit-relocs");
    }
}
