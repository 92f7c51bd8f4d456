//! Snapshots, options and events as named values, so that a binding converts them all in one place.

use alloc::{string::String, vec, vec::Vec};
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
    /// A part of [`WHOLE`], or for a factor a multiple of it.
    Share(Share),
    /// A word of the shared vocabulary.
    Word(&'static str),
    /// Any other text.
    Text(String),
    /// More fields.
    Table(Fields),
}

impl Field {
    pub(crate) fn duration(length: impl Into<Option<Nanos>>) -> Self {
        length.into().map_or(Self::Null, Self::Duration)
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

/// A value that crosses a language boundary with no allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    /// Off, or not applicable.
    Absent,
    /// A whole number, a flag as 0 or 1, or the index of a word in its enum.
    Count(u64),
    /// A length of time or a point in it, which a host converts to its own unit.
    Time(Nanos),
    /// A part of [`WHOLE`], which a host shows as a number from 0 to 1.
    Share(Share),
}

impl Number {
    /// The most numbers that an event or an instruction has.
    pub const MOST: usize = 11;

    pub(crate) fn count(count: impl Into<u64>) -> Self {
        Self::Count(count.into())
    }

    pub(crate) fn time(time: impl Into<Option<Nanos>>) -> Self {
        time.into().map_or(Self::Absent, Self::Time)
    }
}

/// The type of an event's field.
#[derive(Clone, Copy)]
pub(crate) enum Type {
    Count,
    Duration,
    Share,
    Flag,
    /// A member of the enum with these names.
    Word(&'static [&'static str]),
    Text,
}

impl Type {
    /// Gives an event's values their names and types. Text takes no place among the numbers.
    pub(crate) fn fields(
        kind: &'static str,
        types: &[(&'static str, Self)],
        numbers: &[Number],
        text: &str,
    ) -> Fields {
        let mut numbers = numbers.iter();
        let mut fields = vec![("kind", Field::Word(kind))];
        for &(name, of) in types {
            let number = if matches!(of, Self::Text) { None } else { numbers.next() };
            let field = match (of, number) {
                (_, None) => Field::Text(text.into()),
                (_, Some(Number::Absent)) => Field::Null,
                (_, Some(&Number::Time(length))) => Field::Duration(length),
                (_, Some(&Number::Share(share))) => Field::Share(share),
                (Self::Flag, Some(&Number::Count(flag))) => Field::Flag(flag == 1),
                (Self::Word(names), Some(&Number::Count(at))) => Field::Word(names[at as usize]),
                (_, Some(&Number::Count(count))) => Field::Count(count),
            };
            fields.push((name, field));
        }
        fields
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
