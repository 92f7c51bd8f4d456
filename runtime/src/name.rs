//! A rejection's share of its breaker's name.
//!
//! Counting a share up and down is a quarter of the cost of a refused call. So a thread keeps the last
//! share that it was done with, for its next rejection.

use std::cell::Cell;
use std::ops::Deref;
use std::sync::Arc;

thread_local!(static SPARE: Cell<Option<Arc<str>>> = const { Cell::new(None) });

/// It is empty only while it is being dropped.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Name(Option<Arc<str>>);

impl Name {
    #[inline]
    pub fn of(name: &Arc<str>) -> Self {
        let spare = SPARE.try_with(Cell::take).ok().flatten();
        Self(spare.filter(|spare| Arc::ptr_eq(spare, name)).or_else(|| Some(name.clone())))
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        self.0.as_deref().unwrap_or_default()
    }
}

impl Drop for Name {
    #[inline]
    fn drop(&mut self) {
        // A thread that is ending has no place for it.
        _ = SPARE.try_with(|spare| spare.set(self.0.take()));
    }
}
