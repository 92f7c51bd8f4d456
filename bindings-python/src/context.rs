//! Finds a value that the current context has and no other does, as `gc.get_referents` and
//! `sys.getrefcount` would.
//!
//! Copies of a context share an immutable map, and maps that differ share nodes. So if each step from
//! the map to a value has one reference, nothing else leads to that value. Under any other layout
//! nothing is found.

use std::ffi::{c_int, c_void};
use std::{mem, ptr};

use pyo3::sync::PyOnceLock;
use pyo3::{PyTypeInfo, ffi, prelude::*};

use crate::interpreter::imported;

/// A value of this class that only the current context refers to. It may miss one.
#[inline]
pub fn sole_value<T: PyTypeInfo>(py: Python<'_>) -> PyResult<Option<Bound<'_, T>>> {
    if !has_gil(py) {
        return Ok(None);
    }
    let class = T::type_object_raw(py);
    let copy = imported!(py, "contextvars", "copy_context")?.call0()?;
    // SAFETY: the copy keeps all of these alive, and nothing else runs until the last has a new
    // reference. Its class has been compared with `T`.
    unsafe {
        // The map belongs to the context and to this copy.
        let value = referent(copy.as_ptr(), ptr::null_mut(), 2)
            .and_then(|map| referent(map, ptr::null_mut(), 1))
            .and_then(|root| referent(root, class, 1));
        Ok(value.map(|value| Bound::from_borrowed_ptr(py, value).cast_into_unchecked()))
    }
}

/// Without it, a count of references is not exact. Once there is one, it stays.
#[inline]
fn has_gil(py: Python<'_>) -> bool {
    static HAS_GIL: PyOnceLock<bool> = PyOnceLock::new();
    *HAS_GIL.get_or_init(py, || match imported!(py, "sys", "_is_gil_enabled") {
        Ok(ask) => ask.call0().and_then(|said| said.is_truthy()).unwrap_or(false),
        Err(_) => py.version_info() < (3, 13),
    })
}

struct Search {
    class: *mut ffi::PyTypeObject,
    found: *mut ffi::PyObject,
    count: u32,
}

/// The one object that `holder` refers to, of `class` unless that is null, if it has so many references.
///
/// # Safety
/// `holder` is live, and the thread has the GIL.
#[inline]
unsafe fn referent(
    holder: *mut ffi::PyObject,
    class: *mut ffi::PyTypeObject,
    references: ffi::Py_ssize_t,
) -> Option<*mut ffi::PyObject> {
    unsafe extern "C" fn visit(object: *mut ffi::PyObject, search: *mut c_void) -> c_int {
        // SAFETY: a traversal passes on a live object and the `Search` that it was given.
        let (class, search) = unsafe { (ffi::Py_TYPE(object), &mut *search.cast::<Search>()) };
        if search.class.is_null() || search.class == class {
            (search.found, search.count) = (object, search.count + 1);
        }
        0
    }
    let mut search = Search { class, found: ptr::null_mut(), count: 0 };
    // SAFETY: the slot is a `traverseproc` or null, which is the layout of the `Option`. It runs no
    // Python code, so what it finds stays alive.
    unsafe {
        let traverse: Option<ffi::traverseproc> =
            mem::transmute(ffi::PyType_GetSlot(ffi::Py_TYPE(holder), ffi::Py_tp_traverse));
        traverse?(holder, visit, (&raw mut search).cast());
        (search.count == 1 && ffi::Py_REFCNT(search.found) == references).then_some(search.found)
    }
}
