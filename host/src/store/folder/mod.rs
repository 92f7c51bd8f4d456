//! A store in a folder that the processes of one machine share. Nothing here takes a lock, so a
//! process that is killed or stopped holds up no other.
//!
//! Changes go into one [`Journal`], from which each process works out the same [`Contents`]. Reports
//! are many and need no order, so each process keeps its own in a file that others read on demand.

mod contents;
mod files;
mod journal;
mod reports;

use std::collections::BTreeMap;
use std::io;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use libbreaker_core::fleet::full::epoch_of;
use libbreaker_core::fleet::{Fault, Micros};

use super::transport::{Ask, Attendance, Inspected, Reports, Roll, Target, Told, Transport, fault};
use crate::engine::seed;
use contents::{Contents, Line, Swap};
pub(crate) use files::Folder;
use journal::Journal;
use reports::{OwnFile, Report};

/// How often a listener looks at the journal. The system's own notices would be quicker, but Linux
/// allows a user only 128 listeners.
const POLL: Duration = Duration::from_millis(40);
/// How often it looks before it returns to see whether it is still needed.
const POLLS: usize = 25;
const BATCH: usize = 2000;
/// How often a write is tried while other processes keep replacing the journal.
const MOST_TRIES: usize = 10;

pub(crate) struct Files {
    folder: Folder,
    /// A folder that is missing is made.
    creates: bool,
    journal: Option<Journal>,
    contents: Contents,
    own: OwnFile,
    /// Garbage was found, and nobody has been told.
    garbage: bool,
}

fn now() -> Micros {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_micros() as u64)
}

impl Files {
    pub fn new(folder: Folder, creates: bool) -> Self {
        let (contents, own) = Default::default();
        Self { folder, creates, journal: None, contents, own, garbage: false }
    }

    /// Names the folder in any error, after which the journal is opened afresh.
    fn attempt<T>(&mut self, work: impl FnOnce(&mut Self) -> io::Result<T>) -> Result<T, Fault> {
        work(self).map_err(|error| {
            self.journal = None;
            fault(format_args!("{}: {error}", self.folder), false)
        })
    }

    /// Brings the contents up to date, and adds to `taken` the ids of the swaps that this takes.
    /// It stops at the end of a journal that is sealed.
    fn read(&mut self, taken: &mut Vec<u64>) -> io::Result<&mut Journal> {
        let journal = match self.journal.take() {
            Some(journal) => journal,
            None => {
                self.contents = Contents::default();
                Journal::open(&self.folder, self.creates)?
            }
        };
        let journal = self.journal.insert(journal);
        journal.read(|line| taken.extend(self.contents.apply(line)))?;
        Ok(journal)
    }

    /// Brings the contents up to date, in a journal that can be written to. One that is full or
    /// damaged is sealed, and whoever finds a seal writes what it knows as the next one's start.
    fn catch_up(&mut self) -> io::Result<&mut Journal> {
        for _ in 0..MOST_TRIES {
            let journal = self.read(&mut Vec::new())?;
            let (damaged, sealed) = (journal.is_damaged(), journal.is_sealed());
            if !(damaged || sealed || journal.is_full()) {
                return self.journal.as_mut().ok_or_else(kept_changing);
            }
            if !sealed {
                journal.seal()?;
                self.read(&mut Vec::new())?;
            }
            self.garbage |= damaged;
            if let Some(journal) = self.journal.take() {
                journal.replace(&self.folder, || self.contents.snapshot(now()))?;
            }
        }
        Err(kept_changing())
    }

    /// As [`Self::catch_up`], but an operator who only reads starts no journal.
    fn catch_up_if_used(&mut self) -> io::Result<()> {
        if self.journal.is_none() && !self.creates && !Journal::exists(&self.folder)? {
            self.contents = Contents::default();
            return Ok(());
        }
        self.catch_up().map(drop)
    }

    /// Writes these lines, and gives the ids of the swaps that were taken.
    fn write(&mut self, lines: &[Line]) -> io::Result<Vec<u64>> {
        let end = seed() >> 12;
        for _ in 0..MOST_TRIES {
            let mut taken = Vec::new();
            self.catch_up()?.append(lines.iter().chain([&Line::Mark(end)]))?;
            self.read(&mut taken)?;
            // Lines that land after a seal count for nothing.
            if taken.contains(&end) {
                return Ok(taken);
            }
        }
        Err(kept_changing())
    }

    /// Each name's reports, real and dry, that belong to the epochs of its records.
    fn reports<'a>(
        &mut self,
        names: impl Iterator<Item = &'a str>,
        now: Micros,
    ) -> io::Result<BTreeMap<&'a str, [Reports; 2]>> {
        let mut found: BTreeMap<_, [Reports; 2]> = names.map(|n| (n, Default::default())).collect();
        if found.is_empty() {
            return Ok(found);
        }
        for process in reports::read_all(&self.folder, now, &mut self.garbage)? {
            for Report(name, target, epoch, member, _, text) in process.reports.into_values() {
                let current = || epoch_of(self.contents.text(&name, target, now)) == epoch;
                if let Some(both) = found.get_mut(&*name).filter(|_| current()) {
                    both[usize::from(target == Target::DryRecord)].push((member, text));
                }
            }
        }
        Ok(found)
    }

    fn carry_out(&mut self, asks: &[Ask]) -> io::Result<Vec<Told>> {
        self.catch_up()?;
        let (now, first_id) = (now(), seed() >> 12);
        let (mut reports, mut lines, mut new_names) = (Vec::new(), Vec::new(), Vec::new());
        for (id, Ask { name, target, request, cause, log, introduces, .. }) in
            (first_id..).zip(asks)
        {
            let text = self.contents.text(name, *target, now);
            if let Some((report, life)) = &request.report {
                let (epoch, end) = (request.epoch, now.saturating_add(*life));
                let text = format!("{now} {end} {report}");
                reports.push(Report(name.to_string(), *target, epoch, request.member, end, text));
            }
            // A swap that is bound to fail is not worth a line.
            if let Some((proposal, life)) =
                request.proposal.as_ref().filter(|_| text == request.expected)
            {
                let (expected, text) = (text.into(), proposal.clone());
                let (name, cause, log) = (name.to_string(), cause.clone(), log.clone());
                let (target, at, end) = (*target, now, now.saturating_add(*life));
                lines.push(Line::Swap(Swap {
                    id,
                    name,
                    target,
                    at,
                    expected,
                    text,
                    end,
                    cause,
                    log,
                }));
            }
            if *introduces && self.contents.is_new(name, now) {
                new_names.push(name.to_string());
            }
        }
        if !new_names.is_empty() {
            lines.push(Line::Seen(now, new_names));
        }
        self.own.add_reports(&self.folder, reports, now)?;
        let reading = asks.iter().filter(|ask| ask.request.read).map(|ask| &*ask.name);
        let pooled = self.reports(reading, now)?;
        let taken = if lines.is_empty() { Vec::new() } else { self.write(&lines)? };

        let garbage = asks.iter().any(|ask| !ask.looks) && std::mem::take(&mut self.garbage);
        let now = self::now();
        let told = |(id, ask): (u64, &Ask)| {
            let reports = pooled.get(&*ask.name).filter(|_| ask.request.read).into_iter();
            let reports =
                reports.flat_map(|both| &both[usize::from(ask.target == Target::DryRecord)]);
            let reports = reports.map(|(_, text)| text.clone()).collect();
            let (texts, swapped) = (self.contents.texts(&ask.name, now), taken.contains(&id));
            Told { now, texts, swapped, garbage, reports }
        };
        Ok((first_id..).zip(asks).map(told).collect())
    }

    /// A listener keeps no contents, and takes every swap for a change.
    fn await_changes(&mut self) -> io::Result<Option<Vec<String>>> {
        let Some(journal) = &mut self.journal else {
            self.journal.insert(Journal::open(&self.folder, self.creates)?).read(drop)?;
            return Ok(None);
        };
        let mut names = Vec::new();
        for _ in 0..POLLS {
            std::thread::sleep(POLL);
            journal.read(|line| {
                if let Line::Swap(swap) = line {
                    names.push(swap.name);
                }
            })?;
            if journal.is_damaged() && !journal.is_sealed() {
                journal.seal()?;
            }
            if journal.is_sealed() || journal.is_damaged() {
                // The other thread replaces it once it is prompted.
                self.journal = None;
                return self.await_changes();
            }
            if !names.is_empty() {
                break;
            }
        }
        Ok(Some(names))
    }
}

impl Transport for Files {
    fn batch(&self) -> usize {
        BATCH
    }

    fn exchange(&mut self, asks: &[Ask]) -> Result<Vec<Told>, Fault> {
        self.attempt(|files| files.carry_out(asks))
    }

    fn standing(&mut self) -> Result<Vec<String>, Fault> {
        self.attempt(|files| files.catch_up().map(drop))?;
        Ok(self.contents.standing(now()))
    }

    fn attend(&mut self, attendance: Attendance<'_>) -> Result<bool, Fault> {
        self.attempt(|files| {
            // A process that leaves must not bring back a folder that was deleted.
            if !matches!(attendance, Attendance::Leave) {
                files.catch_up()?;
            }
            files.own.attend(&files.folder, attendance, now()).map(|()| true)
        })
    }

    fn changes(&mut self) -> Result<Option<Vec<String>>, Fault> {
        self.attempt(Self::await_changes)
    }

    fn roll(&mut self) -> Result<Roll, Fault> {
        self.attempt(|files| {
            files.catch_up_if_used()?;
            let now = now();
            let processes = reports::read_all(&files.folder, now, &mut files.garbage)?;
            let processes = processes.into_iter().filter_map(|it| it.presence(now)).collect();
            let (names, garbage) = (files.contents.names(now), std::mem::take(&mut files.garbage));
            Ok(Roll { now, names, processes, garbage })
        })
    }

    fn inspect(&mut self, names: &[String]) -> Result<Vec<Inspected>, Fault> {
        let now = now();
        let mut found = self.attempt(|files| files.reports(names.iter().map(|n| &**n), now))?;
        let inspected = |name: &String| {
            let [reports, dry_reports] = found.remove(&**name).unwrap_or_default();
            Inspected { texts: self.contents.texts(name, now), reports, dry_reports }
        };
        Ok(names.iter().map(inspected).collect())
    }

    fn history(&mut self, last: &mut String) -> Result<Vec<String>, Fault> {
        self.attempt(Self::catch_up_if_used)?;
        let after = last.parse().unwrap_or(0);
        let new: Vec<_> = self.contents.history.iter().filter(|(at, _)| *at > after).collect();
        if let Some((at, _)) = new.last() {
            *last = at.to_string();
        }
        Ok(new.into_iter().map(|(_, entry)| entry.clone()).collect())
    }
}

fn kept_changing() -> io::Error {
    io::Error::other("the journal kept being replaced")
}
