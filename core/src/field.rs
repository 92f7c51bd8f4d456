//! Snapshots, options and events as named values, so that a binding converts them all in one place.

use alloc::{string::String, vec::Vec};
use core::fmt::{self, Write};

use crate::chance::{Share, WHOLE};
use crate::time::{Decimal, MILLISECOND, Nanos, Spelled};

/// Values by their snake_case names.
pub type Fields = Vec<(&'static str, Field)>;

/// One value. It displays as options spell it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Field {
    /// Off, or not applicable.
    Null,
    /// A boolean.
    Flag(bool),
    /// A whole number.
    Count(u64),
    /// A length of time.
    Duration(Nanos),
    /// A part of [`WHOLE`].
    Share(Share),
    /// A word of the shared vocabulary.
    Word(&'static str),
    /// Any other text.
    Text(String),
    /// More fields.
    Table(Fields),
}

impl Field {
    pub(crate) fn duration(length: Option<Nanos>) -> Self {
        length.map_or(Self::Null, Self::Duration)
    }

    /// Appends the value as JSON, with durations in milliseconds and shares from 0 to 1.
    pub fn write_json(&self, out: &mut String) {
        let _ = match self {
            Self::Null => out.write_str("null"),
            Self::Flag(_) | Self::Count(_) => write!(out, "{self}"),
            Self::Duration(length) => write!(out, "{}", Decimal(*length, MILLISECOND)),
            Self::Share(share) => write!(out, "{}", Decimal(*share, WHOLE)),
            Self::Word(word) => write!(out, "{}", Quoted(word)),
            Self::Text(text) => write!(out, "{}", Quoted(text)),
            Self::Table(fields) => {
                out.push('{');
                for (index, (name, field)) in fields.iter().enumerate() {
                    let _ = write!(out, "{}\"{name}\":", if index == 0 { "" } else { "," });
                    field.write_json(out);
                }
                out.write_str("}")
            }
        };
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("off"),
            Self::Flag(flag) => f.write_str(if *flag { "true" } else { "false" }),
            Self::Count(count) => count.fmt(f),
            Self::Duration(length) => Spelled(*length).fmt(f),
            Self::Share(share) => write!(f, "{}%", Decimal(*share, WHOLE / 100)),
            Self::Word(word) => f.write_str(word),
            Self::Text(text) => f.write_str(text),
            Self::Table(_) => f.write_str("a table"),
        }
    }
}

/// Shows a user's text as a JSON string, which also keeps it on one line of a log.
#[derive(Clone, Copy, Debug)]
pub struct Quoted<'a>(pub &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        for letter in self.0.chars() {
            match letter {
                '"' | '\\' => write!(f, "\\{letter}")?,
                ..' ' => {
                    let low = char::from_digit(letter as u32 % 16, 16).unwrap_or('0');
                    write!(f, "\\u00{}{low}", letter as u64 / 16)?;
                }
                _ => f.write_char(letter)?,
            }
        }
        f.write_char('"')
    }
}
