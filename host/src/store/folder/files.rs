//! The folder, and what its two kinds of file have in common: a header, then one JSON value a line.

use std::fmt;
use std::fs::{self, DirBuilder, File, Metadata, OpenOptions};
use std::io::{self, ErrorKind, Write};
#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::engine::seed;
use crate::store::transport::decode;

/// The first line of every file goes on with the format's version, and the length of the lines
/// that the file was made with.
const HEADER: &str = "libbreaker store";
const VERSION: u64 = 1;
/// No file of ours comes near this, so what lies beyond it is garbage and is not read.
pub(super) const LARGEST: u64 = 256 << 20;
/// Starts the name of a file that is not yet whole.
pub(super) const DRAFT: &str = "draft-";

#[derive(Clone)]
pub(crate) struct Folder(PathBuf);

impl fmt::Display for Folder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.display().fmt(f)
    }
}

impl Folder {
    /// Reads what follows `file://`.
    pub fn parse(url: &str) -> Result<Self, String> {
        if url.contains('?') {
            return Err("a file:// URL takes no parameter; give each fleet its own folder".into());
        }
        let path = decode(url.strip_prefix("localhost").unwrap_or(url))?;
        let path = if cfg!(windows) { path.trim_start_matches('/') } else { &path };
        match Path::new(path).is_absolute() && Path::new(path).parent().is_some() {
            true => Ok(Self(path.into())),
            false => Err("give a folder's full path, as in file:///run/shop/breakers".into()),
        }
    }

    /// Makes the folder unless it is there, for its user alone.
    pub(super) fn create(&self) -> io::Result<()> {
        self.0.parent().map_or(Ok(()), fs::create_dir_all)?;
        let mut folder = DirBuilder::new();
        #[cfg(unix)]
        folder.mode(0o700);
        folder.recursive(true).create(&self.0)
    }

    pub(super) fn path(&self, kind: &str, number: u64) -> PathBuf {
        self.0.join(format!("{kind}{number}"))
    }

    /// The numbers of the files of this kind. Anything else in the folder is left alone.
    pub(super) fn numbers(&self, kind: &str) -> io::Result<Vec<u64>> {
        let mut numbers = Vec::new();
        for entry in fs::read_dir(&self.0)? {
            let name = entry?.file_name();
            let digits = name.to_str().and_then(|name| name.strip_prefix(kind)).unwrap_or("");
            numbers.extend(digits.parse::<u64>().ok().filter(|it| it.to_string() == digits));
        }
        Ok(numbers)
    }

    /// Writes a whole file under another name, and has `place` give it its own.
    pub(super) fn publish(
        &self,
        lines: &[u8],
        place: impl FnOnce(&File, &Path) -> io::Result<()>,
    ) -> io::Result<File> {
        let path = self.path(DRAFT, seed() >> 12);
        let mut file = options().append(true).create_new(true).open(&path)?;
        let header = format!("{HEADER} {VERSION} {}\n", lines.len());
        let placed = (self.hand_over(&file))
            .and_then(|()| file.write_all(&[header.as_bytes(), lines].concat()))
            .and_then(|()| place(&file, &path));
        remove(&path);
        placed.map(|()| file)
    }

    /// Gives a new file to the folder's owner, so that root's commands do not lock that user out.
    /// A folder that is set-group-id and writable by its group shares its files with that group.
    fn hand_over(&self, file: &File) -> io::Result<()> {
        #[cfg(unix)]
        {
            let folder = fs::metadata(&self.0)?;
            if folder.mode() & 0o2020 == 0o2020 {
                file.set_permissions(fs::Permissions::from_mode(0o660))?;
            }
            if file.metadata()?.uid() == 0 && folder.uid() != 0 {
                fchown(file, Some(folder.uid()), Some(folder.gid()))?;
            }
        }
        let _ = file;
        Ok(())
    }
}

/// For reading a file that is private if it is new. A link is not followed, nor a pipe waited for.
pub(super) fn options() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    options.mode(0o600).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
    options.read(true);
    options
}

/// Another process may have been first, and whatever stays is tried again later.
pub(super) fn remove(path: &Path) {
    let _ = fs::remove_file(path);
}

/// `None` for a file that is not there.
pub(super) fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

/// How the file at `path` is now, if it is still the one that was opened.
pub(super) fn if_same(path: &Path, opened: &Metadata) -> io::Result<Option<Metadata>> {
    let found = if_found(fs::metadata(path))?;
    #[cfg(unix)]
    let found = found.filter(|found| (found.dev(), found.ino()) == (opened.dev(), opened.ino()));
    let _ = opened;
    Ok(found)
}

/// The length that a header gives, unless the line is none.
pub(super) fn read_header(line: &[u8]) -> io::Result<Option<u64>> {
    let words = str::from_utf8(line).ok().and_then(|line| line.strip_prefix(HEADER)).unwrap_or("");
    let mut numbers = words.split_whitespace().map(|word| word.parse::<u64>().ok());
    match numbers.next().flatten() {
        Some(version) if version > VERSION => Err(io::Error::other(format!(
            "its files are of format {version}, and this release reads format {VERSION}"
        ))),
        Some(VERSION) => Ok(numbers.next().flatten()),
        _ => Ok(None),
    }
}

pub(super) fn encode(values: impl IntoIterator<Item = impl Serialize>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for value in values {
        serde_json::to_writer(&mut bytes, &value)?;
        bytes.push(b'\n');
    }
    Ok(bytes)
}

/// The lines that are whole, with their ends. The last may still be being written.
pub(super) fn whole_lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split_inclusive(|byte| *byte == b'\n').filter(|line| line.ends_with(b"\n"))
}
