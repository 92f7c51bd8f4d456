//! Reads the store for all viewers at once, on a thread of its own, and only when one of them asks.

use std::io;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use hyper::body::Bytes;
use libbreaker_host::operator::{Error, Logged, Survey};
use tokio::sync::watch;

use super::metrics;
use crate::fleet::Fleet;
use crate::status;

/// How long one reading serves.
const FRESH_FOR: Duration = Duration::from_secs(1);
/// How long a request waits for the store. The page waits longer than this for the server.
const PATIENCE: Duration = Duration::from_secs(3);
const MOST_ENTRIES: usize = 10_000;

/// The fleet at one moment.
pub struct Reading {
    /// The store's URL, fit to be shown.
    pub store: String,
    /// What needs attention comes first.
    pub survey: Survey,
    /// Oldest first.
    pub history: Vec<Arc<Logged>>,
    metrics: OnceLock<Bytes>,
}

impl Reading {
    pub fn metrics(&self) -> Bytes {
        self.metrics.get_or_init(|| metrics::render(&self.survey).into()).clone()
    }
}

/// A reading, or why there is none.
type Outcome = Result<Arc<Reading>, String>;

#[derive(Clone)]
pub struct Reader {
    ask: SyncSender<()>,
    latest: watch::Receiver<Option<(Instant, Outcome)>>,
}

impl Reader {
    pub fn start(mut fleet: Fleet) -> io::Result<Self> {
        let (ask, asked) = sync_channel(1);
        let (publish, latest) = watch::channel(None);
        std::thread::Builder::new().name("store".into()).spawn(move || {
            let mut history = Vec::new();
            for () in asked {
                // A request that came during the last reading has been answered by it.
                if fresh(&publish.borrow()).is_none() {
                    let outcome = read(&mut fleet, &mut history).map_err(|error| error.to_string());
                    publish.send_replace(Some((Instant::now(), outcome)));
                }
            }
        })?;
        Ok(Self { ask, latest })
    }

    pub async fn read(mut self) -> Outcome {
        if let Some(outcome) = fresh(&self.latest.borrow_and_update()) {
            return outcome;
        }
        // If the channel is full, the thread has been asked already.
        let _ = self.ask.try_send(());
        let _ = tokio::time::timeout(PATIENCE, self.latest.changed()).await;
        fresh(&self.latest.borrow())
            .unwrap_or_else(|| Err(format!("the store gave no answer in {} s", PATIENCE.as_secs())))
    }
}

fn fresh(latest: &Option<(Instant, Outcome)>) -> Option<Outcome> {
    let (made, outcome) = latest.as_ref()?;
    (made.elapsed() < FRESH_FOR).then(|| outcome.clone())
}

fn read(fleet: &mut Fleet, history: &mut Vec<Arc<Logged>>) -> Result<Arc<Reading>, Error> {
    let mut survey = fleet.operator.survey()?;
    status::sort(&mut survey.breakers);
    history.extend(fleet.operator.history()?.into_iter().map(Arc::new));
    history.drain(..history.len().saturating_sub(MOST_ENTRIES));
    let (store, history) = (fleet.store.clone(), history.clone());
    Ok(Arc::new(Reading { store, survey, history, metrics: OnceLock::new() }))
}
