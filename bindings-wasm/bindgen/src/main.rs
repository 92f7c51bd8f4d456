//! The one thing that we need of the `wasm-bindgen` program, which takes several times as long to compile.

use std::error::Error;

fn main() -> Result<(), Box<dyn Error>> {
    let [_, module, folder] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: libbreaker-bindgen MODULE.wasm FOLDER".into());
    };
    let mut bindgen = wasm_bindgen_cli_support::Bindgen::new();
    bindgen
        .input_path(module)
        .web(true)?
        .omit_default_module_path(true)
        .remove_producers_section(true);
    let mut output = bindgen.typescript(true).generate_output()?;
    // These are true only of the linker's module.
    for section in ["linking", "reloc.CODE", "reloc.DATA"] {
        output.wasm_mut().customs.remove_raw(section);
    }
    Ok(output.emit(folder)?)
}
