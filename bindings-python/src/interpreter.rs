//! Calling Python from Rust in ways that survive the end of the interpreter.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{hint, mem, ptr, thread};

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

/// Calls `function`. Whatever may run Python code must come through here.
///
/// Before 3.14, a daemon thread that wants the GIL once the interpreter is ending is unwound by
/// `pthread_exit`, which aborts the process when it meets PyO3's panic boundary. This stops the
/// thread where it is instead, as 3.14 does.
#[inline]
pub fn call_with<'py>(
    function: &Object<'py>,
    args: &Bound<'py, PyTuple>,
    kwargs: Option<&Bound<'py, PyDict>>,
) -> PyResult<Object<'py>> {
    type Raw = *mut ffi::PyObject;
    type Unwinding = unsafe extern "C-unwind" fn(Raw, Raw, Raw) -> Raw;

    struct StopThread;
    impl Drop for StopThread {
        fn drop(&mut self) {
            loop {
                thread::park();
            }
        }
    }

    let kwargs = kwargs.map_or(ptr::null_mut(), Bound::as_ptr);
    // SAFETY: the signature is `PyObject_Call`'s, and the references are live and of its types.
    // `black_box` hides PyO3's declaration, which tells the compiler that it never unwinds.
    unsafe {
        let call: Unwinding = mem::transmute(hint::black_box(ffi::PyObject_Call as *const ()));
        let unwinding = StopThread;
        let result = call(function.as_ptr(), args.as_ptr(), kwargs);
        mem::forget(unwinding);
        Bound::from_owned_ptr_or_err(function.py(), result)
    }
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
