//! Calling Python from Rust in ways that survive the end of the interpreter.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{mem, ptr, thread};

use pyo3::types::{PyDict, PyString, PyTuple};
use pyo3::{BoundObject, ffi, prelude::*};

pub type Object<'py> = Bound<'py, PyAny>;

/// An attribute of a module, looked up once.
macro_rules! imported {
    ($py:expr, $module:literal, $name:literal) => {{
        static VALUE: pyo3::sync::PyOnceLock<Py<PyAny>> = pyo3::sync::PyOnceLock::new();
        VALUE.import($py, $module, $name)
    }};
}
pub(crate) use imported;

// `PyObject_Call` under an older name, which the stable ABI keeps for good. PyO3 declares the usual
// name as never unwinding, and the linker keeps only one declaration of a name.
#[cfg(unix)]
unsafe extern "C-unwind" {
    #[link_name = "PyEval_CallObjectWithKeywords"]
    fn call_object(
        function: *mut ffi::PyObject,
        args: *mut ffi::PyObject,
        kwargs: *mut ffi::PyObject,
    ) -> *mut ffi::PyObject;
}
// Windows ends a thread without unwinding it.
#[cfg(not(unix))]
use ffi::PyObject_Call as call_object;

/// Parks its thread for good when it is dropped.
struct ParkThread;

impl Drop for ParkThread {
    fn drop(&mut self) {
        loop {
            thread::park();
        }
    }
}

/// Calls `function`. Whatever may run Python code must come through here.
///
/// Before 3.14, a daemon thread that wants the GIL once the interpreter is ending is unwound by
/// `pthread_exit`, which aborts the process when it meets PyO3's panic boundary. This parks the
/// thread where it is instead, as 3.14 does.
#[inline]
pub fn call_with<'py>(
    function: &Object<'py>,
    args: &Bound<'py, PyTuple>,
    kwargs: Option<&Bound<'py, PyDict>>,
) -> PyResult<Object<'py>> {
    let kwargs = kwargs.map_or(ptr::null_mut(), Bound::as_ptr);
    let if_unwound = ParkThread;
    // SAFETY: the thread is attached, and these are a live object, a tuple, and a dict or null.
    let result = unsafe { call_object(function.as_ptr(), args.as_ptr(), kwargs) };
    mem::forget(if_unwound);
    // SAFETY: a call gives a new reference, or null with an error set.
    unsafe { Bound::from_owned_ptr_or_err(function.py(), result) }
}

pub fn call<'py>(
    function: &Object<'py>,
    args: impl IntoPyObject<'py, Target = PyTuple>,
) -> PyResult<Object<'py>> {
    let args = args.into_pyobject(function.py()).map_err(Into::into)?;
    call_with(function, &args.into_bound(), None)
}

pub fn call_method<'py>(
    object: &Object<'py>,
    name: &Bound<'py, PyString>,
    args: impl IntoPyObject<'py, Target = PyTuple>,
) -> PyResult<Object<'py>> {
    call(&object.getattr(name)?, args)
}

#[inline]
pub fn is_awaitable(value: &Object<'_>) -> bool {
    // SAFETY: the type of a live object is live, and the slot is only compared with null.
    unsafe { !ffi::PyType_GetSlot(value.get_type_ptr(), ffi::Py_am_await).is_null() }
}

#[cold]
pub fn is_coroutine(value: &Object<'_>) -> PyResult<bool> {
    let py = value.py();
    let class = imported!(py, "collections.abc", "Coroutine")?;
    call(imported!(py, "builtins", "isinstance")?, (value, class))?.is_truthy()
}

/// Runs `action` from a destructor, where an exception may be on its way and none can be raised.
pub fn while_dropping(action: impl FnOnce(Python<'_>) -> PyResult<()>) {
    Python::try_attach(|py| {
        let pending = PyErr::take(py);
        drop(action(py));
        if let Some(pending) = pending {
            pending.restore(py);
        }
    });
}

static STOPPED: AtomicBool = AtomicBool::new(false);
static CALLBACKS: AtomicU32 = AtomicU32::new(0);

/// Runs `action` from any thread. The fleet's thread is turned away once the interpreter is ending.
pub fn call_back(action: impl FnOnce(Python<'_>) -> PyResult<()>) {
    let run = || Python::try_attach(|py| action(py).map_err(|e| e.write_unraisable(py, None)));
    // SAFETY: this only reads a thread-local, and needs no interpreter.
    if unsafe { !ffi::PyGILState_GetThisThreadState().is_null() } {
        run();
        return;
    }
    CALLBACKS.fetch_add(1, SeqCst);
    if !STOPPED.load(SeqCst) {
        run();
    }
    CALLBACKS.fetch_sub(1, SeqCst);
}

/// For `atexit`. Lets a callback in progress end, so that the fleet's thread is free to flush.
#[pyfunction]
pub fn stop_callbacks(py: Python<'_>) {
    STOPPED.store(true, SeqCst);
    let give_up = Instant::now() + Duration::from_secs(1);
    while CALLBACKS.load(SeqCst) > 0 && Instant::now() < give_up {
        py.detach(|| thread::sleep(Duration::from_millis(1)));
    }
}
