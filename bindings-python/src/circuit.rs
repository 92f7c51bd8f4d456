//! The native base of `Breaker`. It holds the engine, and finds the user's objects in the slots of
//! its Python subclass, where the garbage collector can see them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use libbreaker_core::options::{Unit, parse};
use libbreaker_core::{Breaker, Event, EventKind, Heard, Rejection, Report, Turn};
use libbreaker_host::{Engine, Setup};
use pyo3::types::{PyDict, PyString};
use pyo3::{intern, prelude::*};

use crate::backing::Backing;
use crate::clock::{ManualClock, time_of};
use crate::convert;
use crate::errors::{self, config_error};
use crate::hub::{Hub, Link};
use crate::interpreter::{Object, call, call_method, imported};
use crate::permit::Permit;

#[pyclass(frozen, subclass, weakref)]
pub struct Circuit {
    pub engine: Arc<Engine<Link>>,
    pub backing: Backing,
    /// Whether there is a `fail_if`, so that a healthy call need not look for one.
    pub judges_values: AtomicBool,
}

/// Events on their way to the listeners.
#[derive(Default)]
pub struct News {
    pub events: Vec<Event>,
    pub bulkhead: Option<String>,
    /// What a custom storage raised.
    pub storage_error: Option<Py<PyAny>>,
}

/// What only the host knows about the call behind some events.
#[derive(Default)]
pub struct About<'a, 'py> {
    pub command: Option<&'a str>,
    /// The error of the latest attempt.
    pub attempt: Option<&'a Object<'py>>,
    /// The error that ends the call.
    pub last: Option<&'a Object<'py>>,
    /// Whether `last` is the call's own rejection.
    pub rejected: bool,
}

impl Circuit {
    /// Runs `action` on the core, and adds its events to `news`.
    #[inline]
    pub fn visit<R>(
        &self,
        news: &mut News,
        action: impl FnOnce(&mut Breaker, &mut Turn) -> R,
    ) -> R {
        let (result, mut effects) = self.engine.visit(|breaker, turn| {
            news.bulkhead = breaker.settings().bulkhead().map(String::from);
            action(breaker, turn)
        });
        news.events.append(&mut effects.events);
        result
    }

    /// Hands events to the listeners. They can raise nothing but an interruption.
    #[inline]
    pub fn publish(this: &Bound<'_, Self>, news: &News, about: &About<'_, '_>) -> PyResult<()> {
        news.events.iter().try_for_each(|event| Self::emit(this, event, news, about))
    }

    fn emit(this: &Bound<'_, Self>, event: &Event, news: &News, about: &About) -> PyResult<()> {
        let py = this.py();
        let fields = convert::dict(py, event.fields())?;
        let set_error = |error: Option<&Object<'_>>| fields.set_item(intern!(py, "error"), error);
        fields.set_item(intern!(py, "breaker"), &**this.get().engine.name())?;
        if let Some(bulkhead) = &news.bulkhead {
            fields.set_item(intern!(py, "bulkhead"), bulkhead)?;
        }
        if let Some(command) = about.command {
            fields.set_item(intern!(py, "command"), command)?;
        }
        match (event, &news.storage_error) {
            (Event::Failure { .. } | Event::Ignored { .. } | Event::Retry { .. }, _) => {
                set_error(about.attempt)?;
            }
            (Event::Fallback | Event::Completed { .. }, _) => set_error(about.last)?,
            (Event::Rejected { .. }, _) if about.rejected => set_error(about.last)?,
            (Event::Rejected { rejection, .. }, _) => {
                set_error(Some(&Self::rejection_error(this, rejection)?))?;
            }
            (Event::StoreError { .. }, Some(error)) => set_error(Some(error.bind(py)))?,
            (Event::StoreError { message }, None) => {
                let class = imported!(py, "libbreaker._errors", "BreakerError")?;
                set_error(Some(&call(class, (message,))?))?;
            }
            _ => {}
        }
        let event = convert::instance(imported!(py, "libbreaker._values", "Event")?, &fields)?;
        call_method(this, intern!(py, "_emit"), (event,)).map(drop)
    }

    pub fn rejection_error<'py>(
        this: &Bound<'py, Self>,
        rejection: &Rejection,
    ) -> PyResult<Object<'py>> {
        let summary = Self::tell_state(this, intern!(this.py(), "summary"), ())?;
        errors::rejection(this.py(), this.get().engine.name(), rejection, summary)
    }

    /// What the user's predicate in the slot `hook` says of `subject`, if there is one.
    pub fn ask<'py>(
        this: &Bound<'py, Self>,
        hook: &Bound<'py, PyString>,
        subject: &Object<'py>,
    ) -> PyResult<Option<bool>> {
        let predicate = this.getattr(hook)?;
        (!predicate.is_none()).then(|| call(&predicate, (subject,))?.is_truthy()).transpose()
    }

    /// What an error of the target counts as. The error of this is the classifier's.
    pub fn classify<'py>(this: &Bound<'py, Self>, error: &Object<'py>) -> PyResult<Report> {
        Ok(if errors::is_interruption(error) {
            Report::Cancelled { timed_out: false }
        } else if Self::ask(this, intern!(this.py(), "_ignore"), error)? == Some(true) {
            Report::Ignored
        } else {
            Report::Failure { retry_after: errors::asked_wait(error), retry: true }
        })
    }
}

#[pymethods]
impl Circuit {
    #[new]
    fn new(
        name: &Object<'_>,
        options: &Bound<'_, PyDict>,
        clock: Option<&ManualClock>,
        custom_state: bool,
        storage: bool,
        hub: Option<&Hub>,
    ) -> PyResult<Self> {
        let (py, name) = (name.py(), convert::name(name)?);
        let setup = Setup {
            options: convert::layer(options)?,
            time: time_of(clock),
            custom_state,
            storage,
        };
        let engine = match hub {
            Some(hub) => hub.add(py, &name, setup)?,
            None => Engine::new(&name, setup, Link(None)).map_err(config_error)?,
        };
        let backing = match (custom_state, storage) {
            (true, _) => Backing::State,
            (_, true) => Backing::Storage,
            _ => Backing::Memory,
        };
        Ok(Self { engine, backing, judges_values: false.into() })
    }

    fn _name(&self) -> &str {
        self.engine.name()
    }

    fn _state(this: &Bound<'_, Self>) -> PyResult<&'static str> {
        Self::read(this, |breaker, turn| breaker.state(turn).name())
    }

    fn _summary(this: &Bound<'_, Self>) -> PyResult<String> {
        Ok(Self::read(this, Breaker::summary)?.text(this.get().engine.name()))
    }

    fn _snapshot<'py>(this: &Bound<'py, Self>) -> PyResult<Object<'py>> {
        let fields = convert::dict(this.py(), Self::read(this, Breaker::snapshot)?.fields())?;
        convert::instance(imported!(this.py(), "libbreaker._values", "Snapshot")?, &fields)
    }

    fn _configure(this: &Bound<'_, Self>, options: &Bound<'_, PyDict>) -> PyResult<()> {
        let (engine, options) = (&this.get().engine, convert::layer(options)?);
        let (applied, effects) = engine.visit_to_configure(engine.time().now(), |breaker, turn| {
            breaker.configure(&options, turn)
        });
        applied.map_err(config_error)?;
        Self::publish(this, &News { events: effects.events, ..News::default() }, &About::default())
    }

    fn _trip(this: &Bound<'_, Self>, duration: Option<&Object<'_>>) -> PyResult<()> {
        let period = |it| convert::parse(it, |value| parse::duration("trip", value, Unit::Seconds));
        let period = duration.map(period).transpose()?;
        Self::read(this, |breaker, turn| breaker.trip(period, turn))
    }

    fn _reset(this: &Bound<'_, Self>) -> PyResult<()> {
        Self::tell_state(this, intern!(this.py(), "reset"), ())?;
        Self::read(this, Breaker::reset)
    }

    fn _start(this: &Bound<'_, Self>) -> PyResult<Permit> {
        Permit::start(this)
    }

    fn _record_fallback<'py>(this: &Bound<'py, Self>, error: Option<&Object<'py>>) -> PyResult<()> {
        let news = &mut News::default();
        this.get().visit(news, Breaker::record_fallback);
        Self::tell_state(this, intern!(this.py(), "fallback"), (error,))?;
        Self::publish(this, news, &About { last: error, ..About::default() })
    }

    fn _listen(&self, kinds: Vec<String>, judges_values: bool) {
        let heard = EventKind::ALL.iter().filter(|kind| kinds.iter().any(|it| it == kind.name()));
        let heard = heard.fold(Heard::default(), |heard, kind| heard.with(*kind));
        self.judges_values.store(judges_values, Relaxed);
        self.engine.visit(|breaker, _| breaker.listen(heard));
    }
}

/// Checks each option on its own, for a breaker that is made later.
#[pyfunction]
pub fn check_options(options: &Bound<'_, PyDict>) -> PyResult<()> {
    convert::layer(options).map(drop)
}
