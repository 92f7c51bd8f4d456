//! The three kinds of visit to a breaker, each with what a custom state or storage needs around it.
//!
//! Any call to Python may raise an interruption, so an action leaves its result where a destructor
//! will find it, rather than returning it.

use libbreaker_core::{Breaker, Permit, StorageJob, StorageReply, Turn};
use pyo3::types::{PyString, PyTuple};
use pyo3::{intern, prelude::*};

use crate::circuit::{About, Circuit, News};
use crate::errors::is_interruption;
use crate::interpreter::{Object, call, call_method, imported};

#[derive(Clone, Copy, PartialEq)]
pub enum Backing {
    Memory,
    /// The slot `_backing` holds a `SafeState`.
    State,
    /// The slot `_backing` holds the user's storage.
    Storage,
}

/// What a custom state gave for the running attempt.
pub type Token = Option<Py<PyAny>>;

impl Circuit {
    /// A reading or a control, with its events published.
    pub fn read<R>(
        this: &Bound<'_, Self>,
        action: impl FnOnce(&mut Breaker, &mut Turn) -> R,
    ) -> PyResult<R> {
        let news = &mut News::default();
        Self::catch_up(this, news)?;
        let result = this.get().visit(news, action);
        Self::sync_storage(this, news)?;
        Self::publish(this, news, &About::default()).map(|()| result)
    }

    /// A visit that may admit an attempt. `action` gives its permit if so.
    #[inline]
    pub fn admit(
        this: &Bound<'_, Self>,
        news: &mut News,
        token: &mut Token,
        action: impl FnOnce(&mut Breaker, &mut Turn) -> Option<Permit>,
    ) -> PyResult<()> {
        let py = this.py();
        if this.get().backing != Backing::State {
            Self::sync_storage(this, news)?;
            this.get().visit(news, action);
            return Ok(());
        }
        Self::with_state(this, |state| {
            let (opened, refusing) = call_method(state, intern!(py, "check"), ())?.extract()?;
            let permit = this.get().visit(news, |breaker, turn| {
                breaker.observe(opened, refusing, turn);
                action(breaker, turn)
            });
            if permit.is_some_and(|permit| permit.ticket().is_some()) {
                *token = Some(call_method(state, intern!(py, "start"), ())?.unbind());
            }
            Ok(())
        })
    }

    /// A visit that settles an attempt.
    #[inline]
    pub fn settle<'py>(
        this: &Bound<'py, Self>,
        news: &mut News,
        token: Option<&Py<PyAny>>,
        error: Option<&Object<'py>>,
        action: impl FnOnce(&mut Breaker, &mut Turn),
    ) -> PyResult<()> {
        let judged = this.get().visit(news, |breaker, turn| {
            action(breaker, turn);
            turn.effects.judged
        });
        if let (Some(outcome), Some(token)) = (judged, token) {
            Self::tell_state(this, intern!(this.py(), "settle"), (outcome.name(), token, error))?;
        }
        Self::catch_up(this, news)
    }

    /// Calls a method of the `SafeState`, if there is one.
    #[inline]
    pub fn tell_state<'py>(
        this: &Bound<'py, Self>,
        method: &Bound<'py, PyString>,
        args: impl IntoPyObject<'py, Target = PyTuple>,
    ) -> PyResult<Option<Object<'py>>> {
        let tell = || Self::with_state(this, |state| call_method(state, method, args));
        (this.get().backing == Backing::State).then(tell).transpose()
    }

    #[inline]
    fn catch_up(this: &Bound<'_, Self>, news: &mut News) -> PyResult<()> {
        if this.get().backing != Backing::State {
            return Self::sync_storage(this, news);
        }
        Self::with_state(this, |state| {
            let opened = call_method(state, intern!(this.py(), "is_opened"), ())?.extract()?;
            this.get().visit(news, |breaker, turn| breaker.observe(opened, false, turn));
            Ok(())
        })
    }

    fn with_state<'py, R>(
        this: &Bound<'py, Self>,
        action: impl FnOnce(&Object<'py>) -> PyResult<R>,
    ) -> PyResult<R> {
        let py = this.py();
        let state = this.getattr(intern!(py, "_backing"))?;
        let lock = state.getattr(intern!(py, "lock"))?;
        call_method(&lock, intern!(py, "acquire"), ())?;
        let result = action(&state);
        call_method(&lock, intern!(py, "release"), ()).and(result)
    }

    #[inline]
    fn sync_storage(this: &Bound<'_, Self>, news: &mut News) -> PyResult<()> {
        let (py, circuit) = (this.py(), this.get());
        if circuit.backing != Backing::Storage {
            return Ok(());
        }
        let storage = this.getattr(intern!(py, "_backing"))?;
        let next_job = |news: &mut News| {
            let unix_ms = circuit.engine.time().unix_ms();
            circuit.visit(news, |breaker, turn| breaker.storage_job(unix_ms, turn))
        };
        while let Some(job) = next_job(news) {
            let (reply, error) = match do_job(&storage, job) {
                Ok(reply) => (reply, None),
                Err(error) => (StorageReply::Error(error.to_string()), Some(error)),
            };
            let unix_ms = circuit.engine.time().unix_ms();
            circuit.visit(news, |breaker, turn| breaker.storage_reply(job, reply, unix_ms, turn));
            match error {
                Some(error) if is_interruption(error.value(py)) => return Err(error),
                Some(error) => news.storage_error = Some(error.into_value(py).into_any()),
                None => {}
            }
        }
        Ok(())
    }
}

fn do_job(storage: &Object<'_>, job: StorageJob) -> PyResult<StorageReply> {
    let py = storage.py();
    match job {
        StorageJob::Fail(at) => call_method(storage, intern!(py, "fail"), (at,))?,
        StorageJob::Clear => call_method(storage, intern!(py, "clear"), ())?,
        StorageJob::Read(since) => {
            let read = imported!(py, "libbreaker._backing", "read_storage")?;
            let (failures, last) = call(read, (storage, since))?.extract()?;
            return Ok(StorageReply::Read { failures, last });
        }
    };
    Ok(StorageReply::Written)
}
