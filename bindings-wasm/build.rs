fn main() {
    // The core does not recurse. Below the default megabyte of stack, each address is a byte shorter.
    if std::env::var("CARGO_CFG_TARGET_FAMILY").is_ok_and(|family| family == "wasm") {
        println!("cargo::rustc-link-arg=-zstack-size=131072");
    }
}
