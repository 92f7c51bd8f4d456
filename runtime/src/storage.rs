//! Failures kept wherever the user likes.

use std::collections::VecDeque;
use std::sync::Arc;

use libbreaker_core::StorageReply;
use libbreaker_core::protocol::{Input, StorageMethod};

use crate::listeners::contained;
use libbreaker_host::{Guarded, Rank};

/// Any error, boxed.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Keeps the failures of a `failure_count` breaker, as times in Unix milliseconds. Breakers that
/// share a storage open and close together.
///
/// The methods run on the caller's thread, in async calls too, so they should be quick. An error or
/// a panic becomes a [`StoreError`](crate::EventKind::StoreError) event, and never reaches a caller.
pub trait Storage: Send + Sync + 'static {
    /// Adds a failure.
    fn fail(&self, at: u64) -> Result<(), BoxError>;
    /// Removes all failures.
    fn clear(&self) -> Result<(), BoxError>;
    /// The failures from `at` on, in any order.
    fn all_since(&self, at: u64) -> Result<Vec<u64>, BoxError>;
    /// The latest failure.
    fn last_failure_time(&self) -> Result<Option<u64>, BoxError>;
}

/// Does a job, and gives the reply to it.
pub(crate) fn perform(storage: &dyn Storage, method: StorageMethod, at: u64) -> Input {
    let job = || match method {
        StorageMethod::Fail => storage.fail(at).map(|()| StorageReply::Written),
        StorageMethod::Clear => storage.clear().map(|()| StorageReply::Written),
        StorageMethod::Read => {
            let failures = storage.all_since(at)?;
            Ok(StorageReply::Read { failures, last: storage.last_failure_time()? })
        }
    };
    let reply = contained(|| job().unwrap_or_else(|error| StorageReply::Error(error.to_string())));
    let reply = reply.unwrap_or_else(|| StorageReply::Error("the storage panicked".into()));
    Input::Stored { method, reply }
}

/// A [`Storage`] in memory. Clones share their failures, of which the latest 100,000 are kept.
///
/// ```
/// use libbreaker::{Breaker, MemoryStorage, Options, State};
///
/// let options = Options::new().failure_count(1).storage(MemoryStorage::new());
/// Breaker::new("mail", options.clone())?.start()?.failure("refused");
/// assert_eq!(Breaker::new("mail", options)?.state(), State::Open);
/// # Ok::<(), libbreaker::BoxError>(())
/// ```
#[derive(Clone, Debug)]
pub struct MemoryStorage(Arc<Guarded<VecDeque<u64>>>);

impl MemoryStorage {
    /// The largest `failure_count` that a breaker with a storage takes.
    const KEPT: usize = 100_000;

    /// An empty storage.
    pub fn new() -> Self {
        Self(Arc::new(Guarded::new(Rank::Leaf, VecDeque::new())))
    }
}

impl Default for MemoryStorage {
    fn default() -> Self {
        Self::new()
    }
}

impl Storage for MemoryStorage {
    fn fail(&self, at: u64) -> Result<(), BoxError> {
        self.0.with(|failures| {
            failures.insert(failures.partition_point(|time| *time <= at), at);
            if failures.len() > Self::KEPT {
                failures.pop_front();
            }
        });
        Ok(())
    }

    fn clear(&self) -> Result<(), BoxError> {
        self.0.with(VecDeque::clear);
        Ok(())
    }

    fn all_since(&self, at: u64) -> Result<Vec<u64>, BoxError> {
        Ok(self
            .0
            .with(|all| all.range(all.partition_point(|time| *time < at)..).copied().collect()))
    }

    fn last_failure_time(&self) -> Result<Option<u64>, BoxError> {
        Ok(self.0.with(|failures| failures.back().copied()))
    }
}
