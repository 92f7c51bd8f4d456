//! Calls a custom state or a custom storage.

use libbreaker_core::StorageReply;
use libbreaker_core::protocol::{StateMethod, StorageMethod};
use pyo3::{intern, prelude::*};

use crate::circuit::Circuit;
use crate::errors::or_warn;
use crate::interpreter::{Object, call, call_method, imported};

fn custom<'py>(circuit: &Bound<'py, Circuit>) -> PyResult<Object<'py>> {
    circuit.getattr(intern!(circuit.py(), "_custom"))
}

/// Takes the state's lock and gives it, unless this thread holds it already.
pub fn lock_state<'py>(circuit: &Bound<'py, Circuit>) -> PyResult<Option<Object<'py>>> {
    let py = circuit.py();
    let lock = custom(circuit)?.getattr(intern!(py, "lock"))?;
    // `threading.Condition` relies on this method, so every stand-in for `RLock` has it too.
    if call_method(&lock, intern!(py, "_is_owned"), ())?.is_truthy()? {
        return Ok(None);
    }
    call_method(&lock, intern!(py, "acquire"), ()).map(|_| Some(lock))
}

pub fn unlock_state(lock: &Object<'_>) -> PyResult<()> {
    call_method(lock, intern!(lock.py(), "release"), ()).map(drop)
}

/// Calls a method of the state, and gives its value as the core needs it: a `bool` for a question,
/// and a `str` for the summary. `None` means that the method raised, which has become a warning.
pub fn call_state<'py>(
    circuit: &Bound<'py, Circuit>,
    method: StateMethod,
    token: Option<&Py<PyAny>>,
    error: Option<&Py<PyAny>>,
) -> PyResult<Option<Object<'py>>> {
    use StateMethod::*;
    let py = circuit.py();
    let state = custom(circuit)?.getattr(intern!(py, "state"))?;
    let ignored = intern!(py, "track_request_ignored");
    let name = match method {
        IsOpened => intern!(py, "is_opened"),
        CanPerformHealthCheck => intern!(py, "can_perform_health_check"),
        GetSummary => intern!(py, "get_summary"),
        Reset => intern!(py, "reset"),
        TrackStart => intern!(py, "track_request_start"),
        TrackIgnored if state.hasattr(ignored)? => ignored,
        TrackSuccess | TrackIgnored => intern!(py, "track_request_success"),
        TrackFailure => intern!(py, "track_request_failure"),
        TrackFallback => intern!(py, "track_request_fallback"),
    };
    let called = state.getattr(name).and_then(|function| match method {
        IsOpened | CanPerformHealthCheck => {
            call(imported!(py, "builtins", "bool")?, (call(&function, ())?,))
        }
        GetSummary => call(imported!(py, "libbreaker._custom", "summary_text")?, (function,)),
        Reset | TrackStart => call(&function, ()),
        TrackSuccess | TrackIgnored => call(&function, (token,)),
        TrackFailure => call(&function, (token, error)),
        TrackFallback => call(&function, (error,)),
    });
    let class = || state.get_type().name().map(|name| name.to_string()).unwrap_or_default();
    or_warn(py, called, || format!("{name} of the state {}", class()))
}

pub fn call_storage(
    circuit: &Bound<'_, Circuit>,
    method: StorageMethod,
    at: u64,
) -> PyResult<StorageReply> {
    let (py, storage) = (circuit.py(), custom(circuit)?);
    match method {
        StorageMethod::Fail => call_method(&storage, intern!(py, "fail"), (at,))?,
        StorageMethod::Clear => call_method(&storage, intern!(py, "clear"), ())?,
        StorageMethod::Read => {
            let read = imported!(py, "libbreaker._custom", "read_storage")?;
            let (failures, last) = call(read, (storage, at))?.extract()?;
            return Ok(StorageReply::Read { failures, last });
        }
    };
    Ok(StorageReply::Written)
}
