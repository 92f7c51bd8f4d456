//! The commands that we send.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use libbreaker_core::fleet::{Fault, Reply, Request};
use redis::{ConnectionLike, ErrorKind, RedisError, RedisResult, Script, ServerErrorKind, cmd};

use super::address::Address;

const SOURCE: &str = include_str!("exchange.lua");
pub(super) static SCRIPT: LazyLock<Script> = LazyLock::new(|| Script::new(SOURCE));

/// How long the store may take to answer.
pub(super) const TIMEOUT: Duration = Duration::from_secs(1);
/// How long a listener waits for a change before it checks its connection.
pub(super) const BLOCK: Duration = Duration::from_secs(10);
/// About as many as the stream keeps.
const MOST_CHANGES: usize = 1000;

/// A stream entry: its id, and its fields and values.
type Change = (String, Vec<Vec<u8>>);

pub(super) fn fault(error: &RedisError) -> Fault {
    Fault { message: format!("the store failed: {error}"), timed_out: error.is_timeout() }
}

/// Carries out the requests of several breakers in one script.
pub(super) fn exchange(
    connection: &mut dyn ConnectionLike,
    address: &Address,
    requests: &[(Arc<str>, Request)],
) -> RedisResult<Vec<Reply>> {
    let mut run = |command: &str, script: &str| {
        let mut command = cmd(command);
        command.arg(script).arg(1 + 2 * requests.len()).arg(address.changes());
        for (name, _) in requests {
            command.arg(address.key("record", name)).arg(address.key("reports", name));
        }
        for (name, request) in requests {
            let none = (String::new(), 0);
            let [report, proposal] =
                [&request.report, &request.proposal].map(|part| part.as_ref().unwrap_or(&none));
            command.arg(&**name).arg(request.member).arg(request.epoch).arg(report);
            command.arg(request.read).arg(&request.expected).arg(proposal);
        }
        command.query::<(u64, Vec<(String, bool, bool, Vec<String>)>)>(connection)
    };
    let (now, replies) = match run("EVALSHA", SCRIPT.get_hash()) {
        Err(error) if error.kind() == ErrorKind::Server(ServerErrorKind::NoScript) => {
            run("EVAL", SOURCE)
        }
        result => result,
    }?;
    if replies.len() != requests.len() {
        return Err((ErrorKind::UnexpectedReturnType, "a reply is missing").into());
    }
    let reply =
        |(record, swapped, garbage, reports)| Reply { now, record, swapped, garbage, reports };
    Ok(replies.into_iter().map(reply).collect())
}

/// The id of the latest change.
pub(super) fn latest_change(
    connection: &mut dyn ConnectionLike,
    address: &Address,
) -> RedisResult<String> {
    let key = address.changes();
    let latest = cmd("XREVRANGE").arg(&key).arg(&["+", "-", "COUNT", "1"]).query(connection);
    let latest: Vec<Change> = match latest {
        Err(error) if error.code() == Some("WRONGTYPE") => {
            cmd("DEL").arg(key).exec(connection).map(|()| Vec::new())
        }
        latest => latest,
    }?;
    Ok(latest.into_iter().next().map_or("0-0".into(), |(id, _)| id))
}

/// Waits for changes after `last`, and moves it on. Gives the names of the breakers that changed,
/// or `None` if any may have.
pub(super) fn changes(
    connection: &mut dyn ConnectionLike,
    address: &Address,
    last: &mut String,
) -> RedisResult<Option<Vec<String>>> {
    let mut read = cmd("XREAD");
    read.arg("BLOCK").arg(BLOCK.as_millis() as u64).arg("COUNT").arg(MOST_CHANGES);
    read.arg("STREAMS").arg(address.changes()).arg(&*last);
    let streams: Option<Vec<(Vec<u8>, Vec<Change>)>> = read.query(connection)?;
    let changes: Vec<Change> =
        streams.into_iter().flatten().flat_map(|(_, changes)| changes).collect();
    let Some((id, _)) = changes.last() else {
        // A stream that was flushed, or started again by another clock, would stay silent.
        let before = std::mem::replace(last, latest_change(connection, address)?);
        return Ok((before == *last).then(Vec::new));
    };
    last.clone_from(id);
    let names =
        changes.iter().filter_map(|(_, fields)| String::from_utf8(fields.get(1)?.clone()).ok());
    Ok((changes.len() < MOST_CHANGES).then(|| names.collect()))
}
