//! Options and other texts on their way from JavaScript.
//!
//! A function that takes some is told how many. Any before those were left by a call that a stack
//! overflow interrupted, and are dropped.

use alloc::{string::String, vec::Vec};

use libbreaker_core::ConfigError;
use libbreaker_core::options::{Layer, Unit, Value, check_name, parse};
use libbreaker_core::registry::Draft;

use crate::buffer::millis;
use crate::{Bridge, DEEPEST_PATH, Given, Parse, Shell, Slot, refusal};

const _: () = assert!(DEEPEST_PATH == Draft::DEEPEST, "schema/javascript.toml is out of date");

type Checked = Result<(), ConfigError>;

impl<S: Shell> Bridge<S> {
    /// Adds a key or a value for the next function that takes some.
    pub fn give(&mut self, kind: Given, text: String) {
        self.given.push((kind, text));
    }

    /// Checks the value given last, and leaves a time or a count in `Value`.
    pub fn parse(&mut self, what: Parse, key: String) -> String {
        let buffer = self.buffer;
        refusal(self.take_given(1, &mut |_, value| {
            let time = match (what, value) {
                (Parse::Duration, _) => parse::duration(&key, value, Unit::Milliseconds)?,
                (Parse::Span, _) => parse::span(&key, value, Unit::Milliseconds)?,
                (Parse::Timeout, _) => parse::timeout(value, Unit::Milliseconds)?,
                (Parse::Retries, _) => {
                    return parse::retries(value).map(|it| buffer.set(Slot::Value, it.into()));
                }
                (_, Value::Text(name)) => return check_name(name).map_err(|e| e.within(&key)),
                _ => return Ok(()),
            };
            buffer.set(Slot::Value, millis(time));
            Ok(())
        }))
    }

    pub(crate) fn take_last_given(&mut self) -> String {
        self.given.pop().map(|(_, text)| text).unwrap_or_default()
    }

    pub(crate) fn take_given(
        &mut self,
        count: u32,
        set: &mut dyn FnMut(&[&str], Value) -> Checked,
    ) -> Checked {
        let (given, mut path) = (core::mem::take(&mut self.given), Vec::new());
        for (kind, text) in given.iter().skip(given.len().saturating_sub(count as usize)) {
            let value = match kind {
                Given::Key => {
                    path.push(&text[..]);
                    continue;
                }
                Given::Text => Value::Text(text),
                Given::Number => Value::Number(text),
                Given::Unsupported => Value::Unsupported(text),
                Given::Null => Value::Null,
            };
            set(&path, value)?;
            path.clear();
        }
        Ok(())
    }

    pub(crate) fn take_layer(&mut self, count: u32) -> Result<Layer, ConfigError> {
        let mut layer = Layer::default();
        self.take_given(count, &mut |path, value| layer.set(key(path), value, Unit::Milliseconds))?;
        Ok(layer)
    }

    pub(crate) fn take_draft(&mut self, count: u32) -> Result<Draft, ConfigError> {
        let mut draft = Draft::default();
        self.take_given(count, &mut |path, value| draft.set(path, value))?;
        Ok(draft)
    }
}

pub fn key<'a>(path: &[&'a str]) -> &'a str {
    path.first().unwrap_or(&"")
}
