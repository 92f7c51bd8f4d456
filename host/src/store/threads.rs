//! A store's two threads: one makes the exchanges that are due, and one listens for changes.
//! Neither keeps the store alive.

use std::sync::{Arc, Weak};
use std::thread::{self, Thread};
use std::time::Duration;

use libbreaker_core::fleet::{Reply, Request};
use redis::{ConnectionLike, RedisResult};

use super::address::Address;
use super::{Peer, Store, wire};

/// The most breakers in one script, which holds up the server while it runs.
const BATCH: usize = 200;
const SHORTEST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

/// Starts both, and gives the one to unpark when an exchange is due.
pub(super) fn start(store: &Arc<Store>) -> Option<Thread> {
    let spawn = |name: &str, work: fn(&Weak<Store>, &Address)| {
        let (store, address) = (Arc::downgrade(store), store.address.clone());
        thread::Builder::new().name(name.into()).spawn(move || work(&store, &address)).ok()
    };
    let exchanger = spawn("breaker-sync", exchange)?;
    spawn("breaker-listen", listen);
    Some(exchanger.thread().clone())
}

fn exchange(store: &Weak<Store>, address: &Address) {
    let (mut connection, mut pause) = (None, SHORTEST_PAUSE);
    while let Some((due, wait)) = store.upgrade().map(|store| store.take_due()) {
        if due.is_empty() {
            wait.map_or_else(thread::park, thread::park_timeout);
            continue;
        }
        let mut fault = None;
        for batch in due.chunks(BATCH) {
            let begin =
                |peer: &Arc<dyn Peer>| Some((peer.clone(), (peer.name().clone(), peer.begin()?)));
            let (peers, requests): (Vec<_>, Vec<_>) = batch.iter().filter_map(begin).unzip();
            // After one fault the rest are told at once, rather than after a timeout each.
            let replies = match fault.clone() {
                None => {
                    send(&mut connection, address, &requests).map_err(|error| wire::fault(&error))
                }
                Some(fault) => Err(fault),
            };
            match replies {
                Ok(replies) => {
                    peers.into_iter().zip(replies).for_each(|(peer, reply)| peer.finish(Ok(reply)))
                }
                Err(error) => {
                    peers.into_iter().for_each(|peer| peer.finish(Err(error.clone())));
                    fault = Some(error);
                }
            }
        }
        drop(due);
        match fault {
            Some(_) => {
                store.upgrade().inspect(|store| store.forget_orphans());
                back_off(&mut pause);
            }
            None => pause = SHORTEST_PAUSE,
        }
    }
}

fn send(
    kept: &mut Option<Box<dyn ConnectionLike>>,
    address: &Address,
    requests: &[(Arc<str>, Request)],
) -> RedisResult<Vec<Reply>> {
    if requests.is_empty() {
        return Ok(Vec::new());
    }
    let reused = kept.is_some();
    let mut connection = kept.take().map_or_else(|| address.connect(wire::TIMEOUT), Ok)?;
    match wire::exchange(&mut *connection, address, requests) {
        // A server closes connections that idle, and that is no outage.
        Err(error) if reused && error.is_connection_dropped() => send(kept, address, requests),
        replies => replies.inspect(|_| *kept = Some(connection)),
    }
}

fn listen(store: &Weak<Store>, address: &Address) {
    let mut pause = SHORTEST_PAUSE;
    while follow_changes(store, address, &mut pause).is_err() {
        let Some(store) = store.upgrade() else { return };
        // So that idle breakers, too, learn that the store is down.
        if pause == SHORTEST_PAUSE {
            store.refresh(None);
        }
        drop(store);
        back_off(&mut pause);
    }
}

/// Returns on an error, or once the store is gone.
fn follow_changes(store: &Weak<Store>, address: &Address, pause: &mut Duration) -> RedisResult<()> {
    let connection = &mut *address.connect(wire::BLOCK + wire::TIMEOUT)?;
    let mut last = wire::latest_change(connection, address)?;
    // Anything may have changed while we were not listening.
    let mut names = None;
    while store.upgrade().inspect(|store| store.refresh(names.as_deref())).is_some() {
        names = wire::changes(connection, address, &mut last)?;
        *pause = SHORTEST_PAUSE;
    }
    Ok(())
}

fn back_off(pause: &mut Duration) {
    thread::sleep(*pause);
    *pause = LONGEST_PAUSE.min(*pause * 2);
}
