//! The file that all processes append their changes to. The system puts appends in one order, and
//! that order decides which of two swaps is taken.

use std::fs::{self, File, Metadata};
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;

use super::contents::Line;
use super::files::{self, Folder, LARGEST, if_found, if_same};
use super::{MOST_TRIES, kept_changing};

const KIND: &str = "journal-";
/// A journal is replaced once it has doubled in length, and has grown by this much.
const GROWTH: u64 = 256 << 10;

pub(super) struct Journal {
    file: File,
    /// As it was when it was last looked at.
    metadata: Metadata,
    path: PathBuf,
    /// Each has a higher number than the one that it replaces.
    number: u64,
    /// How far it has been read, and how long it was then.
    offset: u64,
    length: u64,
    /// The length of the lines that it was made with.
    start: u64,
    /// Of the lines that have been read.
    hash: DefaultHasher,
    sealed: bool,
    damaged: bool,
}

impl Journal {
    /// Opens the newest, or if it `creates`, makes the folder and the first.
    pub fn open(folder: &Folder, creates: bool) -> io::Result<Self> {
        if creates {
            folder.create()?;
        }
        let newest = || Ok::<_, io::Error>(folder.numbers(KIND)?.into_iter().max());
        for _ in 0..MOST_TRIES {
            let Some(number) = newest()? else {
                if !creates {
                    return Err(io::Error::other("no member has used this folder"));
                }
                publish(folder, 1, &[])?;
                continue;
            };
            let path = folder.path(KIND, number);
            let file = if_found(files::options().append(true).open(&path))?;
            // A process that was stopped may have put back one that was long since replaced.
            let current = newest()? == Some(number);
            if let Some(file) = file.filter(|_| current) {
                let (metadata, [offset, length, start]) = (file.metadata()?, [0; 3]);
                let (sealed, damaged) = (false, false);
                return Ok(Self {
                    file,
                    metadata,
                    path,
                    number,
                    offset,
                    length,
                    start,
                    hash: DefaultHasher::new(),
                    sealed,
                    damaged,
                });
            }
        }
        Err(kept_changing())
    }

    pub fn exists(folder: &Folder) -> io::Result<bool> {
        Ok(!folder.numbers(KIND)?.is_empty())
    }

    pub fn is_sealed(&self) -> bool {
        self.sealed
    }

    pub fn is_damaged(&self) -> bool {
        self.damaged
    }

    pub fn is_full(&self) -> bool {
        self.offset > self.start.saturating_mul(2).saturating_add(GROWTH)
    }

    /// Gives each new line, up to a seal. While there are none, this costs one system call.
    pub fn read(&mut self, mut take: impl FnMut(Line)) -> io::Result<()> {
        if self.sealed {
            return Ok(());
        }
        let found = if_same(&self.path, &self.metadata)?;
        if let Some(found) = &found {
            let touched = found.modified().ok() != self.metadata.modified().ok();
            self.metadata = found.clone();
            if self.offset > 0 && found.len() == self.length {
                return if touched { self.check_read_lines() } else { Ok(()) };
            }
        }
        let mut bytes = Vec::new();
        self.file.seek(SeekFrom::Start(self.offset))?;
        (&self.file).take(LARGEST).read_to_end(&mut bytes)?;
        self.length = self.offset + bytes.len() as u64;
        self.damaged |= self.length >= LARGEST || self.file.metadata()?.len() < self.offset;

        for line in files::whole_lines(&bytes) {
            let is_first = self.offset == 0;
            self.offset += line.len() as u64;
            self.hash.write(line);
            if is_first {
                let start = files::read_header(line)?;
                self.damaged |= start.is_none();
                self.start = start.unwrap_or(0).min(self.length);
            } else {
                match serde_json::from_slice(line.trim_ascii_end()) {
                    Ok(Line::Seal) => {
                        self.sealed = true;
                        return self.check_read_lines();
                    }
                    Ok(line) => take(line),
                    // A line that is empty, or whose writer was killed, is no garbage.
                    Err(error) => self.damaged |= !error.is_eof(),
                }
            }
        }
        // A journal appears with its header, and is removed only after its seal.
        let unfinished = bytes.rsplit(|byte| *byte == b'\n').next().and_then(<[u8]>::first);
        self.damaged |= self.offset == 0 || unfinished.is_some_and(|byte| !b"{\"".contains(byte));
        match found {
            None if !self.damaged => Err(io::Error::other("its journal was deleted")),
            _ => Ok(()),
        }
    }

    /// Finds out whether they have been overwritten, so that a newcomer would read something else.
    fn check_read_lines(&mut self) -> io::Result<()> {
        let (mut bytes, mut hash) = (Vec::new(), DefaultHasher::new());
        self.file.rewind()?;
        (&self.file).take(self.offset).read_to_end(&mut bytes)?;
        files::whole_lines(&bytes).for_each(|line| hash.write(line));
        self.damaged |= hash.finish() != self.hash.finish();
        Ok(())
    }

    /// Adds lines with one write, so that no other comes between them. A new line comes first,
    /// since a writer that was killed may have left one unfinished.
    pub fn append<'a>(&mut self, lines: impl IntoIterator<Item = &'a Line>) -> io::Result<()> {
        let bytes = [&b"\n"[..], &files::encode(lines)?].concat();
        match self.file.write(&bytes)? == bytes.len() {
            true => Ok(()),
            false => {
                Err(io::Error::new(ErrorKind::StorageFull, "no space is left for the journal"))
            }
        }
    }

    pub fn seal(&mut self) -> io::Result<()> {
        self.append([&Line::Seal])
    }

    /// Makes the next journal, unless another process has, and removes this one.
    pub fn replace(self, folder: &Folder, lines: impl FnOnce() -> Vec<Line>) -> io::Result<()> {
        let numbers = folder.numbers(KIND)?;
        if numbers.iter().all(|number| *number <= self.number) {
            let next = self.number.checked_add(1).ok_or_else(kept_changing)?;
            publish(folder, next, &lines())?;
        }
        for old in numbers.into_iter().filter(|number| *number <= self.number) {
            files::remove(&folder.path(KIND, old));
        }
        Ok(())
    }
}

/// A link never replaces a file, so of several processes the first one wins.
fn publish(folder: &Folder, number: u64, lines: &[Line]) -> io::Result<()> {
    let published = folder.publish(&files::encode(lines)?, |file, draft| {
        // Or a power cut could leave an empty journal in place of the old one.
        if !lines.is_empty() {
            file.sync_data()?;
        }
        fs::hard_link(draft, folder.path(KIND, number))
    });
    match published {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        published => published.map(drop),
    }
}
