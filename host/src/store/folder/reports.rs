//! The file that each process keeps: its reports, and whether it is present. Later lines replace
//! earlier ones, and the owner writes it afresh when they have piled up.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata};
use std::io::{self, Read, Write};
use std::path::Path;
use std::time::Duration;

use libbreaker_core::fleet::Micros;
use serde::{Deserialize, Serialize};

use super::files::{self, DRAFT, Folder, LARGEST, if_found, if_same};
use crate::engine::seed;
use crate::store::transport::{Attendance, PRESENCE_LIFE, Target};

const KIND: &str = "process-";
/// A file is written afresh once it has doubled in length, and has grown by this much.
const GROWTH: u64 = 32 << 10;
/// A file that nobody has written to for this long may have been left behind.
const ABANDONED: Duration = Duration::from_secs(30);

/// The name, record and epoch that it is about, its member, when it expires, and its text.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Report(pub String, pub Target, pub Micros, pub u64, pub Micros, pub String);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    Report(Report),
    Description(String),
    PresentUntil(Micros),
}

/// What a file's lines come to.
#[derive(Default)]
pub(super) struct Process {
    /// By member.
    pub reports: BTreeMap<u64, Report>,
    description: String,
    present_until: Micros,
}

impl Process {
    /// How it describes itself, if it is present.
    pub fn presence(self, now: Micros) -> Option<String> {
        (now < self.present_until).then_some(self.description)
    }

    fn apply(&mut self, line: Line) {
        match line {
            Line::Report(report) => _ = self.reports.insert(report.3, report),
            Line::Description(text) => self.description = text,
            Line::PresentUntil(time) => self.present_until = time,
        }
    }

    /// Drops the reports that have expired, and says whether anything is left worth a file.
    fn expire(&mut self, now: Micros) -> bool {
        self.reports.retain(|_, report| now < report.4);
        now < self.present_until || !self.reports.is_empty()
    }

    /// Reads a file, unless it is gone. One that holds garbage is removed, and its owner, if that
    /// is alive, writes it again.
    fn read(path: &Path, garbage: &mut bool) -> io::Result<Option<Self>> {
        let Some(file) = if_found(files::options().open(path))? else { return Ok(None) };
        let mut bytes = Vec::new();
        file.take(LARGEST).read_to_end(&mut bytes)?;
        let (mut process, mut lines) = (Self::default(), files::whole_lines(&bytes));
        let sound = files::read_header(lines.next().unwrap_or_default())?.is_some()
            && lines.all(|line| serde_json::from_slice(line).map(|it| process.apply(it)).is_ok());
        if !sound {
            *garbage = true;
            files::remove(path);
        }
        Ok(Some(process))
    }
}

/// Every process's file, without the reports that have expired.
pub(super) fn read_all(
    folder: &Folder,
    now: Micros,
    garbage: &mut bool,
) -> io::Result<Vec<Process>> {
    let mut processes = Vec::new();
    for number in folder.numbers(KIND)? {
        let process = Process::read(&folder.path(KIND, number), garbage)?;
        processes.extend(process.and_then(|mut it| it.expire(now).then_some(it)));
    }
    Ok(processes)
}

/// Removes what other processes have left behind, once nothing in it counts.
fn sweep(folder: &Folder, now: Micros) -> io::Result<()> {
    for kind in [KIND, DRAFT] {
        for path in folder.numbers(kind)?.into_iter().map(|number| folder.path(kind, number)) {
            let written = fs::symlink_metadata(&path).and_then(|file| file.modified());
            let abandoned = written.is_ok_and(|at| at.elapsed().is_ok_and(|age| age > ABANDONED));
            let spent = || {
                let process = Process::read(&path, &mut false);
                process.is_ok_and(|process| process.is_some_and(|mut it| !it.expire(now)))
            };
            if abandoned && (kind == DRAFT || spent()) {
                files::remove(&path);
            }
        }
    }
    Ok(())
}

pub(super) struct OwnFile {
    number: u64,
    process: Process,
    /// The file, and the length past which it is written afresh.
    open: Option<(File, Metadata, u64)>,
    next_sweep: Micros,
}

impl Default for OwnFile {
    fn default() -> Self {
        Self { number: seed() >> 12, process: Process::default(), open: None, next_sweep: 0 }
    }
}

impl OwnFile {
    pub fn add_reports(
        &mut self,
        folder: &Folder,
        new: Vec<Report>,
        now: Micros,
    ) -> io::Result<()> {
        if new.is_empty() {
            return Ok(());
        }
        self.add(folder, new.into_iter().map(Line::Report).collect(), now)
    }

    pub fn attend(&mut self, folder: &Folder, how: Attendance<'_>, now: Micros) -> io::Result<()> {
        let present = Line::PresentUntil(now + PRESENCE_LIFE);
        let lines = match how {
            Attendance::Describe(text) => vec![Line::Description(text.into()), present],
            Attendance::Renew => vec![present],
            Attendance::Leave => return self.leave(folder, now),
        };
        if now >= self.next_sweep {
            self.next_sweep = now + ABANDONED.as_micros() as u64;
            sweep(folder, now)?;
        }
        self.add(folder, lines, now)
    }

    /// Its reports stay for as long as they count, as those of a script that ran for a moment must.
    fn leave(&mut self, folder: &Folder, now: Micros) -> io::Result<()> {
        (self.process.present_until, self.open) = (0, None);
        self.process.description.clear();
        if self.process.expire(now) {
            return self.add(folder, Vec::new(), now);
        }
        files::remove(&folder.path(KIND, self.number));
        Ok(())
    }

    fn add(&mut self, folder: &Folder, lines: Vec<Line>, now: Micros) -> io::Result<()> {
        let (path, bytes) = (folder.path(KIND, self.number), files::encode(&lines)?);
        lines.into_iter().for_each(|line| self.process.apply(line));
        // After an error it stays closed, so nothing follows a line that may be unfinished.
        if let Some((mut file, metadata, most)) = self.open.take()
            && if_same(&path, &metadata)?.is_some_and(|found| found.len() < most)
        {
            file.write_all(&bytes)?;
            self.open = Some((file, metadata, most));
            return Ok(());
        }
        self.process.expire(now);
        let Process { reports, description, present_until } = &self.process;
        let presence = [Line::Description(description.clone()), Line::PresentUntil(*present_until)];
        let bytes = files::encode(reports.values().cloned().map(Line::Report).chain(presence))?;
        let file = folder.publish(&bytes, |_, draft| fs::rename(draft, &path))?;
        let metadata = file.metadata()?;
        self.open = Some((file, metadata, 2 * bytes.len() as u64 + GROWTH));
        Ok(())
    }
}
