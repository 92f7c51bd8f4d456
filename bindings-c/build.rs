//! Names the shared library for the dynamic linker.

fn main() {
    // The 1 is the ABI's version, which no release changes.
    let flags: &[&str] = match std::env::var("CARGO_CFG_TARGET_OS").as_deref() {
        // Our thread-local destructors and fork handlers outlive a `dlclose`, so the code must too.
        Ok("linux") => &["-Wl,-soname,libbreaker.so.1", "-Wl,-z,nodelete"],
        Ok("macos") => &["-Wl,-install_name,@rpath/libbreaker.1.dylib"],
        _ => &[],
    };
    for flag in flags {
        println!("cargo::rustc-link-arg-cdylib={flag}");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
