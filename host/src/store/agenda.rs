//! When each breaker is next due. Claims, trips and other changes go before routine reports.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use libbreaker_core::time::{MILLISECOND, NEVER, Nanos};

use super::peer::Peer;

/// Routine exchanges that are due within this of each other are made together.
const TOGETHER: Nanos = 2 * MILLISECOND;
/// While there are urgent exchanges, the others get a batch divided by this.
const ROUTINE_SHARE: usize = 5;

/// A time on the system's clock. Every urgent one comes before every routine one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum When {
    Urgent(Nanos),
    Routine(Nanos),
}

/// With the breaker's address, which tells apart those that are due together.
pub(super) type Place = (When, usize);

/// It holds breakers strongly, so that one that is dropped still sends its last counts.
#[derive(Default)]
pub(super) struct Agenda(BTreeMap<Place, Arc<dyn Peer>>);

impl Agenda {
    /// Says whether the breaker is now the first.
    pub fn insert(&mut self, place: Place, peer: Arc<dyn Peer>) -> bool {
        self.0.insert(place, peer);
        self.0.first_key_value().is_some_and(|(first, _)| *first == place)
    }

    pub fn remove(&mut self, place: Place) -> Option<Arc<dyn Peer>> {
        self.0.remove(&place)
    }

    /// When the first is due.
    pub fn next(&self) -> Nanos {
        match self.0.first_key_value() {
            Some(((When::Routine(time), _), _)) => *time,
            Some(_) => 0,
            None => NEVER,
        }
    }

    /// Takes up to a `batch` of those that are due.
    pub fn take_due(&mut self, now: Nanos, batch: usize) -> Vec<Arc<dyn Peer>> {
        let mut due = Vec::new();
        if self.next() <= now {
            self.take_before(When::Routine(0), batch, &mut due);
            let room = if due.is_empty() { batch } else { batch / ROUTINE_SHARE };
            let most = batch.min(due.len().saturating_add(room));
            self.take_before(When::Routine(now + TOGETHER), most, &mut due);
        }
        due
    }

    fn take_before(&mut self, end: When, most: usize, due: &mut Vec<Arc<dyn Peer>>) {
        while let Some(first) = self.0.first_entry().filter(|first| first.key().0 < end) {
            if due.len() == most {
                break;
            }
            due.push(first.remove());
        }
    }

    /// The breakers that nobody else holds.
    pub fn orphans(&self) -> Vec<(Place, Weak<dyn Peer>)> {
        let orphans = self.0.iter().filter(|(_, peer)| Arc::strong_count(peer) == 1);
        orphans.map(|(place, peer)| (*place, Arc::downgrade(peer))).collect()
    }
}
