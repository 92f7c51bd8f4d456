//! All that reaches the terminal. Names and notes are other people's text, so every line is escaped.

use std::borrow::Cow;
use std::fmt::Write as _;
use std::io::{self, BufWriter, Stdout, Write};

use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use crate::failure::Failure;
use crate::secret;

/// A longer cell pushes the rest of its own row aside, and does not widen the column.
const WIDEST_COLUMN: usize = 48;

/// Standard output.
pub struct Output {
    stream: BufWriter<Stdout>,
    pub wants_json: bool,
}

impl Output {
    pub fn new(wants_json: bool) -> Self {
        Self { stream: BufWriter::with_capacity(64 << 10, io::stdout()), wants_json }
    }

    pub fn line(&mut self, text: &str) -> Result<(), Failure> {
        writeln!(self.stream, "{}", escaped(text)).map_err(Failure::Output)
    }

    /// Prints the rows in aligned columns.
    pub fn table<const N: usize>(
        &mut self,
        indent: &str,
        rows: &[[String; N]],
    ) -> Result<(), Failure> {
        let widths: [usize; N] = std::array::from_fn(|column| {
            let widths = rows.iter().map(|row| escaped(&row[column]).width());
            widths.filter(|width| *width <= WIDEST_COLUMN).max().unwrap_or(0)
        });
        for row in rows {
            let mut line = indent.to_owned();
            for (cell, width) in row.iter().zip(widths) {
                let cell = escaped(cell);
                line += &cell;
                line.extend(std::iter::repeat_n(' ', width.saturating_sub(cell.width()) + 2));
            }
            self.line(line.trim_end())?;
        }
        Ok(())
    }

    /// Prints the value on one line. It reads back unchanged.
    pub fn json(&mut self, value: &impl Serialize) -> Result<(), Failure> {
        let text = serde_json::to_string(value).map_err(|error| Failure::Output(error.into()))?;
        self.line(&text)
    }

    /// Warns on standard error, after what has been printed so far.
    pub fn warn(&mut self, warning: &str) -> Result<(), Failure> {
        let flushed = self.flush();
        tell(&format!("warning: {warning}"));
        flushed
    }

    pub fn flush(&mut self) -> Result<(), Failure> {
        self.stream.flush().map_err(Failure::Output)
    }
}

/// Writes a line to standard error. If that fails, there is nowhere left to say so.
pub fn tell(message: &str) {
    let _ = writeln!(io::stderr(), "{}", escaped(&secret::scrub(message)));
}

/// Spells out, as JSON would, the characters that steer a terminal, reorder text or hide in it.
fn escaped(text: &str) -> Cow<'_, str> {
    if !text.contains(is_hidden) {
        return text.into();
    }
    let mut plain = String::with_capacity(text.len() + 8);
    for letter in text.chars() {
        match letter {
            '\n' => plain += "\\n",
            '\t' => plain += "\\t",
            _ if is_hidden(letter) => _ = write!(plain, "\\u{:04x}", u32::from(letter)),
            _ => plain.push(letter),
        }
    }
    plain.into()
}

fn is_hidden(letter: char) -> bool {
    letter.is_control()
        || matches!(letter, '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{feff}')
        || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}')
}
