//! Python's values as the core's, and the core's as Python's.

use std::{mem, ptr};

use libbreaker_core::options::{Layer, Unit, Value, check_name};
use libbreaker_core::registry::Draft;
use libbreaker_core::time::{Nanos, SECOND};
use libbreaker_core::{ConfigError, Field, Fields, WHOLE};
use pyo3::exceptions::PyTypeError;
use pyo3::types::{PyBool, PyDelta, PyDict, PyMapping, PyString, PyTuple, PyType};
use pyo3::{IntoPyObjectExt, ffi, intern, prelude::*};

use crate::interpreter::{Object, call, imported};

pub fn config_error(error: ConfigError) -> PyErr {
    Python::attach(|py| {
        let class = imported!(py, "libbreaker._errors", "ConfigError");
        class
            .and_then(|class| call(class, (error.message(),)))
            .map_or_else(|e| e, PyErr::from_value)
    })
}

pub fn seconds(length: Nanos) -> f64 {
    length as f64 / SECOND as f64
}

/// Hands `object` to one of the core's parsers.
pub fn parse<R>(
    object: &Object<'_>,
    parser: impl FnOnce(Value<'_>) -> Result<R, ConfigError>,
) -> PyResult<R> {
    let py = object.py();
    let text;
    let value = if object.is_none() {
        Value::Null
    } else if let Ok(string) = object.cast::<PyString>() {
        string.to_str().map_or(Value::Unsupported("text that is not Unicode"), Value::Text)
    } else if let Ok(flag) = object.cast::<PyBool>() {
        Value::Text(if flag.is_true() { "true" } else { "false" })
    } else if object.hasattr(intern!(py, "__float__"))? {
        text = object.to_string();
        Value::Number(&text)
    } else if object.is_instance_of::<PyDelta>() {
        text = format!("{}s", object.call_method0(intern!(py, "total_seconds"))?);
        Value::Text(&text)
    } else {
        text = format!("a value of type {}", object.get_type().name()?);
        Value::Unsupported(&text)
    };
    parser(value).map_err(config_error)
}

/// The name of a breaker, a command or a section of a config.
pub fn name(object: &Object<'_>) -> PyResult<String> {
    let name = object.extract::<String>().map_err(|_| {
        config_error(ConfigError::new(format!("a name must be text, not {object:?}")))
    })?;
    check_name(&name).map_err(config_error)?;
    Ok(name)
}

pub fn layer(options: &Bound<'_, PyDict>) -> PyResult<Layer> {
    let mut layer = Layer::default();
    for (key, value) in options {
        parse(&value, |value| layer.set(&key.to_string(), value, Unit::Seconds))?;
    }
    Ok(layer)
}

pub fn draft(config: &Object<'_>) -> PyResult<Draft> {
    fn walk(draft: &mut Draft, path: &[&str], object: &Object<'_>) -> PyResult<()> {
        let table = object.cast::<PyMapping>().ok().filter(|_| path.len() < Draft::DEEPEST);
        let Some(table) = table else { return parse(object, |value| draft.set(path, value)) };
        if table.is_empty()? {
            return draft.set(path, Value::Null).map_err(config_error);
        }
        table.items()?.iter().try_for_each(|item| {
            let (key, value): (Object<'_>, Object<'_>) = item.extract()?;
            walk(draft, &[path, &[&name(&key)?]].concat(), &value)
        })
    }
    let mut draft = Draft::default();
    walk(&mut draft, &[], config).map(|()| draft)
}

pub fn dict(py: Python<'_>, fields: Fields) -> PyResult<Bound<'_, PyDict>> {
    let table = PyDict::new(py);
    for (name, field) in fields {
        let value = match field {
            Field::Null => py.None().into_bound_py_any(py),
            Field::Flag(flag) => flag.into_bound_py_any(py),
            Field::Count(count) => count.into_bound_py_any(py),
            Field::Duration(length) => seconds(length).into_bound_py_any(py),
            Field::Share(share) => (share as f64 / WHOLE as f64).into_bound_py_any(py),
            Field::Word(word) => word.into_bound_py_any(py),
            Field::Text(text) => text.into_bound_py_any(py),
            Field::Table(fields) => dict(py, fields).map(Bound::into_any),
        };
        table.set_item(PyString::intern(py, name), value?)?;
    }
    Ok(table)
}

/// An instance of one of the package's classes, without its `__init__`, which would cost more than
/// all the rest of a call.
pub fn blank<'py>(class: &Object<'py>, args: &Bound<'py, PyTuple>) -> PyResult<Object<'py>> {
    let (py, class) = (class.py(), class.cast::<PyType>()?.as_type_ptr());
    // SAFETY: the stable ABI gives every slot as a `void *`, to be cast to the slot's own type. This
    // one is a `newfunc` or null, which is the layout of the `Option`.
    let new: Option<ffi::newfunc> =
        unsafe { mem::transmute(ffi::PyType_GetSlot(class, ffi::Py_tp_new)) };
    let new = new.ok_or_else(|| PyTypeError::new_err("the class cannot be instantiated"))?;
    // SAFETY: a `newfunc` takes its class, a tuple and null for no keywords. It gives a new
    // reference, or null with an error set.
    unsafe { Bound::from_owned_ptr_or_err(py, new(class, args.as_ptr(), ptr::null_mut())) }
}

/// An instance of a frozen dataclass, with these as its `__dict__`.
pub fn instance<'py>(class: &Object<'py>, fields: &Bound<'py, PyDict>) -> PyResult<Object<'py>> {
    let py = class.py();
    let instance = blank(class, &PyTuple::empty(py))?;
    // Not `PyObject_GenericSetDict`, after which CPython 3.13 finds none of the attributes.
    set_field(&instance, intern!(py, "__dict__"), fields)?;
    Ok(instance)
}

/// Sets a field of a frozen dataclass, as its `__init__` does.
#[inline]
pub fn set_field<'py>(
    instance: &Object<'py>,
    name: &Bound<'py, PyString>,
    value: impl IntoPyObject<'py>,
) -> PyResult<()> {
    let value = value.into_bound_py_any(instance.py())?;
    // SAFETY: all three are live objects.
    let status =
        unsafe { ffi::PyObject_GenericSetAttr(instance.as_ptr(), name.as_ptr(), value.as_ptr()) };
    if status == 0 { Ok(()) } else { Err(PyErr::fetch(instance.py())) }
}
