//! Tells generators and their functions from the rest, where `inspect` would take longer than the whole call.

use pyo3::{intern, prelude::*};

use crate::interpreter::{Object, imported};

/// `CO_GENERATOR` and `CO_ASYNC_GENERATOR`.
const YIELDS: u32 = 0x20 | 0x200;

/// Whether it can be called, and is no generator function, nor a method, partial or object of one.
#[pyfunction]
#[pyo3(signature = (target, /))]
pub fn is_plain(target: &Object<'_>) -> PyResult<bool> {
    let py = target.py();
    let function = imported!(py, "types", "FunctionType")?;
    let mut layer = target.clone();
    while !layer.is_exact_instance(function) {
        if layer.is_exact_instance(imported!(py, "types", "MethodType")?) {
            layer = layer.getattr(intern!(py, "__func__"))?;
        } else if layer.is_exact_instance(imported!(py, "functools", "partial")?) {
            layer = layer.getattr(intern!(py, "func"))?;
        } else if layer.is_callable() {
            layer = layer.get_type().getattr(intern!(py, "__call__"))?;
            if !layer.is_exact_instance(function) {
                return Ok(true);
            }
        } else {
            return Ok(false);
        }
    }
    let flags = layer.getattr(intern!(py, "__code__"))?.getattr(intern!(py, "co_flags"))?;
    Ok(flags.extract::<u32>()? & YIELDS == 0)
}

pub fn is_generator(value: &Object<'_>) -> PyResult<bool> {
    let py = value.py();
    Ok(value.is_exact_instance(imported!(py, "types", "GeneratorType")?)
        || value.is_exact_instance(imported!(py, "types", "AsyncGeneratorType")?))
}
