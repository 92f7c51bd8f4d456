fn main() {
    // For this crate alone, so that nothing else has to be built again.
    println!("cargo::rustc-check-cfg=cfg(loom)\ncargo::rustc-cfg=loom");
}
