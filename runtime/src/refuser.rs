//! What a rejection knows of the breaker that made it.
//!
//! Counting a share of the name up and down is a quarter of the cost of a refused call. So a thread
//! keeps the last share that it was done with, for its next rejection.

use std::cell::Cell;
use std::mem;
use std::sync::Arc;

thread_local!(static SPARE: Cell<Option<Arc<str>>> = const { Cell::new(None) });

/// A breaker's name, and its custom state's summary if it has one.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Refuser(Parts);

/// This takes no more room than a name. Clippy warns everyone who returns an error of 128 bytes.
#[derive(Clone, PartialEq, Eq)]
enum Parts {
    Name(Arc<str>),
    /// It is empty only while it is being dropped.
    WithSummary(Option<Box<(Arc<str>, String)>>),
}

impl Refuser {
    #[inline(always)]
    pub fn new(name: &Arc<str>, summary: Option<String>) -> Self {
        let spare = SPARE.try_with(Cell::take).ok().flatten();
        let name = spare.filter(|spare| Arc::ptr_eq(spare, name)).unwrap_or_else(|| name.clone());
        Self(match summary {
            None => Parts::Name(name),
            Some(summary) => Parts::WithSummary(Some(Box::new((name, summary)))),
        })
    }

    pub fn name(&self) -> &str {
        match &self.0 {
            Parts::Name(name) => name,
            Parts::WithSummary(both) => both.as_ref().map_or("", |both| &both.0),
        }
    }

    pub fn summary(&self) -> Option<&str> {
        let Parts::WithSummary(Some(both)) = &self.0 else { return None };
        Some(&both.1)
    }
}

impl Drop for Refuser {
    #[inline]
    fn drop(&mut self) {
        if let Parts::Name(name) = mem::replace(&mut self.0, Parts::WithSummary(None)) {
            // A thread that is ending has no place for it.
            _ = SPARE.try_with(|spare| spare.set(Some(name)));
        }
    }
}
