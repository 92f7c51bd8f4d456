//! A store in Redis: the commands that we send.

mod address;
mod sentinels;

use std::collections::BTreeSet;
use std::time::Duration;

use libbreaker_core::fleet::{Fault, Micros};
use redis::{
    Cmd, ConnectionLike, ErrorKind, FromRedisValue, RedisError, RedisResult, Script,
    ServerErrorKind, Value, cmd,
};

use super::transport::{
    Ask, Attendance, Inspected, MEMORY, MOST_LOGGED, MOST_NAMES, PRESENCE_LIFE, Reports, Roll,
    Target, Texts, Told, Transport, fault,
};
use crate::engine::seed;
pub(crate) use address::Address;
use address::Connection;
use sentinels::Watch;

const SOURCE: &str =
    concat!(include_str!("common.lua"), include_str!("exchange.lua"), include_str!("survey.lua"));

/// How long the store may take to answer.
const TIMEOUT: Duration = Duration::from_secs(1);
/// The longest that a listener waits for a change.
const BLOCK: Duration = Duration::from_secs(10);
/// About as many as the stream keeps.
const MOST_CHANGES: usize = 1000;
/// The most breakers in one script, which holds up the server while it runs.
const PER_SCRIPT: usize = 200;
/// How many scripts go out before the first answer is read. A cluster's client takes only one.
const PIPELINED: usize = 5;
/// The steps of an operator's first search for keys, of 1,000 keys each. Later ones take one step.
const FIRST_SCAN: usize = 30;

/// Text from the store, where anyone may have put any bytes.
struct Text(String);

impl FromRedisValue for Text {
    fn from_redis_value(value: Value) -> Result<Self, redis::ParsingError> {
        Vec::<u8>::from_redis_value(value).map(|bytes| Self(String::from_utf8_lossy(&bytes).into()))
    }
}

fn strings(texts: Vec<Text>) -> Vec<String> {
    texts.into_iter().map(|text| text.0).collect()
}

/// A stream entry: its id, and its field and value.
type StreamEntry = (String, Vec<Text>);

fn value_of((_, fields): StreamEntry) -> Option<String> {
    strings(fields).into_iter().nth(1)
}

impl From<Vec<Text>> for Texts {
    fn from(texts: Vec<Text>) -> Self {
        let [record, cause, dry_record, dry_cause, overrides] =
            strings(texts).try_into().unwrap_or_default();
        Self { record, cause, dry_record, dry_cause, overrides }
    }
}

pub(crate) struct Redis {
    address: Address,
    script: Script,
    /// What the store knows this process by.
    process: u64,
    connection: Option<Connection>,
    watch: Watch,
    /// The id of the latest change that a listener has seen on this connection.
    last_change: Option<String>,
    /// The stream of changes has been read whole on this connection.
    caught_up: bool,
    /// How far the search for keys has come, and the names that it has found.
    scan: Option<(String, BTreeSet<String>)>,
}

impl Redis {
    pub fn new(address: Address) -> Self {
        Self {
            address,
            script: Script::new(SOURCE),
            process: seed() >> 12,
            connection: None,
            watch: Watch::default(),
            last_change: None,
            caught_up: false,
            scan: None,
        }
    }

    fn key(&self, name: &str) -> String {
        format!("{}{name}", self.address.prefix)
    }

    /// Ends a connection to a server that is no longer the master. The thread that makes
    /// exchanges must not wait for a sentinel, so only others `may_ask` one.
    fn follow_master(&mut self, may_ask: bool) {
        if self.connection.is_some() && self.address.has_moved(&mut self.watch, may_ask) {
            (self.connection, self.last_change, self.caught_up) = (None, None, false);
        }
    }

    /// How long a listener waits for a change before it checks its connection.
    fn block(&self) -> Duration {
        if self.address.has_sentinels() { sentinels::ASK_EVERY } else { BLOCK }
    }

    /// Sends commands and reads their replies. Any error ends the connection, since a sentinel
    /// may know of a better one.
    fn send(&mut self, commands: &[Cmd], timeout: Duration) -> RedisResult<Vec<Value>> {
        if commands.is_empty() {
            return Ok(Vec::new());
        }
        let reused = self.connection.is_some();
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => self.address.connect(timeout, &mut self.watch)?,
        };
        let replies = match &mut connection {
            Connection::Cluster(it) => commands.iter().map(|one| it.req_command(one)).collect(),
            Connection::One(it) => {
                let packed: Vec<_> = commands.iter().map(Cmd::get_packed_command).collect();
                it.send_packed_command(&packed.concat())
                    .and_then(|()| commands.iter().map(|_| it.recv_response()).collect())
            }
        };
        let replies: RedisResult<Vec<_>> =
            replies.and_then(|all: Vec<Value>| all.into_iter().map(Value::extract_error).collect());
        match replies {
            Err(error) if !is_unknown_script(&error) => {
                let listening = self.last_change.take().is_some();
                self.caught_up = false;
                // A server closes connections that idle, and that is no outage.
                let again = reused && !listening && error.is_connection_dropped();
                if again { self.send(commands, timeout) } else { Err(error) }
            }
            replies => {
                self.connection = Some(connection);
                replies
            }
        }
    }

    fn query<T: FromRedisValue>(&mut self, command: &Cmd, timeout: Duration) -> RedisResult<T> {
        let reply = self.send(std::slice::from_ref(command), timeout)?.pop();
        Ok(T::from_redis_value(reply.unwrap_or(Value::Nil))?)
    }

    /// Runs an operation of the script once for each of `parts`, whose arguments `add` gives.
    fn run_each<P, T: FromRedisValue>(
        &mut self,
        operation: &str,
        parts: &[P],
        add: impl Fn(&mut Cmd, &P),
    ) -> Result<Vec<T>, Fault> {
        self.follow_master(false);
        let mut run = |loads: bool| {
            let command = |(index, part): (usize, &P)| {
                let mut command = cmd(if loads && index == 0 { "EVAL" } else { "EVALSHA" });
                command.arg(if loads && index == 0 { SOURCE } else { self.script.get_hash() });
                command.arg(1).arg(self.key("changes")).arg(operation).arg(&self.address.prefix);
                add(&mut command, part);
                command
            };
            let commands: Vec<_> = parts.iter().enumerate().map(command).collect();
            self.send(&commands, TIMEOUT)
        };
        let replies =
            run(false).or_else(|e| if is_unknown_script(&e) { run(true) } else { Err(e) });
        let read = |reply| T::from_redis_value(reply).map_err(|error| fault(error, false));
        replies.map_err(failure)?.into_iter().map(read).collect()
    }

    fn run<T: FromRedisValue>(
        &mut self,
        operation: &str,
        arguments: impl redis::ToRedisArgs,
    ) -> Result<T, Fault> {
        let mut replies =
            self.run_each(operation, &[()], |command, ()| _ = command.arg(&arguments))?;
        replies.pop().ok_or_else(missing_reply)
    }

    fn latest_change(&mut self) -> RedisResult<String> {
        let (key, timeout) = (self.key("changes"), self.block() + TIMEOUT);
        let latest = self.query(cmd("XREVRANGE").arg(&key).arg(&["+", "-", "COUNT", "1"]), timeout);
        let latest: Vec<StreamEntry> = match latest {
            Err(error) if error.code() == Some("WRONGTYPE") => {
                self.query(cmd("DEL").arg(key), timeout).map(|()| Vec::new())
            }
            latest => latest,
        }?;
        Ok(latest.into_iter().next().map_or("0-0".into(), |(id, _)| id))
    }

    fn read_changes(&mut self, last: &str, waits: bool) -> RedisResult<Vec<StreamEntry>> {
        let mut read = cmd("XREAD");
        if waits {
            read.arg("BLOCK").arg(self.block().as_millis() as u64);
        }
        read.arg("COUNT").arg(MOST_CHANGES).arg("STREAMS").arg(self.key("changes")).arg(last);
        let streams: Option<Vec<(Text, Vec<StreamEntry>)>> =
            self.query(&read, self.block() + TIMEOUT)?;
        Ok(streams.into_iter().flatten().flat_map(|(_, changes)| changes).collect())
    }

    fn await_changes(&mut self) -> RedisResult<Option<Vec<String>>> {
        let Some(last) = self.last_change.clone() else {
            let last = self.latest_change()?;
            // Only to learn at once whether we may.
            self.read_changes(&last, false)?;
            self.last_change = Some(last);
            return Ok(None);
        };
        let changes = self.read_changes(&last, true)?;
        let Some((id, _)) = changes.last() else {
            // A stream that was flushed, or started again by another clock, would stay silent.
            let latest = self.latest_change()?;
            return Ok((*self.last_change.insert(latest) == last).then(Vec::new));
        };
        self.last_change = Some(id.clone());
        Ok((changes.len() < MOST_CHANGES)
            .then(|| changes.into_iter().filter_map(value_of).collect()))
    }

    /// The names that a search of the keys has found so far.
    fn scan(&mut self) -> Result<Vec<String>, Fault> {
        let steps = if self.scan.is_some() { 1 } else { FIRST_SCAN };
        let (mut cursor, mut names) = self.scan.take().unwrap_or(("0".into(), BTreeSet::new()));
        for _ in 0..steps {
            let (next, found): (String, Vec<Text>) = self.run("scan", &cursor)?;
            names.extend(strings(found).into_iter().take(MOST_NAMES.saturating_sub(names.len())));
            cursor = next;
            if cursor == "0" {
                break;
            }
        }
        Ok(self.scan.insert((cursor, names)).1.iter().cloned().collect())
    }
}

impl Transport for Redis {
    fn batch(&self) -> usize {
        PER_SCRIPT * if self.address.is_cluster() { 1 } else { PIPELINED }
    }

    fn exchange(&mut self, asks: &[Ask]) -> Result<Vec<Told>, Fault> {
        let parts: Vec<_> = asks.chunks(PER_SCRIPT).collect();
        type Replies = (Micros, Vec<(Vec<Text>, bool, bool, Vec<Text>)>);
        let replies: Vec<Replies> = self.run_each("exchange", &parts, |command, asks| {
            command.arg(MEMORY).arg(MOST_NAMES).arg(MOST_LOGGED);
            asks.iter().for_each(|ask| add_ask(command, ask));
        })?;
        let mut told = Vec::new();
        for (now, replies) in replies {
            told.extend(replies.into_iter().map(|(texts, swapped, garbage, reports)| Told {
                now,
                texts: texts.into(),
                swapped,
                garbage,
                reports: strings(reports),
            }));
        }
        if told.len() == asks.len() { Ok(told) } else { Err(missing_reply()) }
    }

    fn standing(&mut self) -> Result<Vec<String>, Fault> {
        self.follow_master(false);
        let names = self.run("standing", !self.caught_up)?;
        self.caught_up = true;
        Ok(strings(names))
    }

    fn attend(&mut self, attendance: Attendance<'_>) -> Result<bool, Fault> {
        let (life, description) = match attendance {
            Attendance::Describe(text) => (PRESENCE_LIFE, Some(text)),
            Attendance::Renew => (PRESENCE_LIFE, None),
            Attendance::Leave => (0, None),
        };
        self.run("attend", (self.process, life, description))
    }

    fn changes(&mut self) -> Result<Option<Vec<String>>, Fault> {
        self.follow_master(true);
        self.await_changes().map_err(failure)
    }

    fn roll(&mut self) -> Result<Roll, Fault> {
        self.follow_master(true);
        let mut names = self.scan()?;
        let (now, listed, processes, garbage) = self.run("roll", None::<u8>)?;
        names.extend(strings(listed));
        Ok(Roll { now, names, processes: strings(processes), garbage })
    }

    fn inspect(&mut self, names: &[String]) -> Result<Vec<Inspected>, Fault> {
        let parts: Vec<_> = names.chunks(PER_SCRIPT).collect();
        type Fields = Vec<(Text, Text)>;
        type Replies = Vec<(Vec<Text>, Fields, Fields)>;
        let replies: Vec<Replies> =
            self.run_each("inspect", &parts, |command, names| _ = command.arg(names))?;
        let read = |reports: Fields| -> Reports {
            let numbered = |(Text(member), Text(report))| Some((member.parse().ok()?, report));
            reports.into_iter().filter_map(numbered).collect()
        };
        let inspected = |(texts, reports, dry): (Vec<Text>, _, _)| Inspected {
            texts: texts.into(),
            reports: read(reports),
            dry_reports: read(dry),
        };
        Ok(replies.into_iter().flatten().map(inspected).collect())
    }

    fn history(&mut self, last: &mut String) -> Result<Vec<String>, Fault> {
        self.follow_master(true);
        let after = if last.is_empty() { "-".into() } else { format!("({last}") };
        let mut read = cmd("XREVRANGE");
        read.arg(self.key("log")).arg("+").arg(after);
        let entries: Vec<StreamEntry> = self.query(&read, TIMEOUT).map_err(failure)?;
        if let Some((id, _)) = entries.first() {
            last.clone_from(id);
        }
        Ok(entries.into_iter().rev().filter_map(value_of).collect())
    }
}

/// Adds the arguments that exchange.lua takes for one breaker.
fn add_ask(command: &mut Cmd, ask: &Ask) {
    let (request, none) = (&ask.request, (String::new(), 0));
    let target = match ask.target {
        Target::Record => "record",
        Target::DryRecord => "dry-record",
        Target::Overrides => "overrides",
    };
    let flags = [(request.read, 'r'), (ask.introduces, 'i'), (ask.looks, 'l')];
    let flags: String = flags.into_iter().filter_map(|(set, flag)| set.then_some(flag)).collect();
    let [report, proposal] =
        [&request.report, &request.proposal].map(|part| part.as_ref().unwrap_or(&none));
    command.arg(&*ask.name).arg(target).arg(flags).arg(request.member).arg(request.epoch);
    command.arg(report).arg(&request.expected).arg(proposal).arg(&ask.cause).arg(&ask.log);
}

fn is_unknown_script(error: &RedisError) -> bool {
    error.kind() == ErrorKind::Server(ServerErrorKind::NoScript)
}

fn failure(error: RedisError) -> Fault {
    match error.is_timeout() {
        true => fault("it did not answer in time", true),
        false => fault(error, false),
    }
}

fn missing_reply() -> Fault {
    fault("a reply is missing", false)
}
