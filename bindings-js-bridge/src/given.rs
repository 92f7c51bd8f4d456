//! Options on their way from JavaScript: each value follows the keys that lead to it, and a letter says which is what.

use alloc::{string::String, vec::Vec};

use libbreaker_core::ConfigError;
use libbreaker_core::options::{Layer, Unit, Value, check_name, parse};
use libbreaker_core::registry::Draft;

use crate::out::{Slot, refusal};
use crate::{Bridge, Shell};

type Checked = Result<(), ConfigError>;

impl<S: Shell> Bridge<S> {
    /// Adds a key or a value for the next function that takes some.
    pub fn give(&mut self, text: String) {
        self.given.push(text);
    }

    /// Reads the given value as a duration, any length of time, a call's timeout, or else a name.
    pub fn parse(&mut self, what: u32, key: String) -> String {
        let mut time = None;
        let parsed = self.take_given(&mut |_, value| {
            time = Some(match (what, value) {
                (0, _) => parse::duration(&key, value, Unit::Milliseconds)?,
                (1, _) => parse::span(&key, value, Unit::Milliseconds)?,
                (2, _) => parse::timeout(value, Unit::Milliseconds)?,
                (_, Value::Text(name)) => return check_name(name).map_err(|e| e.within(&key)),
                _ => return Ok(()),
            });
            Ok(())
        });
        self.out.time(Slot::Value, time);
        refusal(parsed)
    }

    pub(crate) fn take_given(&mut self, set: &mut dyn FnMut(&[&str], Value) -> Checked) -> Checked {
        let (given, mut path) = (core::mem::take(&mut self.given), Vec::new());
        for (letter, text) in given.iter().filter_map(|text| text.split_at_checked(1)) {
            let value = match letter.as_bytes() {
                b"k" => {
                    path.push(text);
                    continue;
                }
                b"t" => Value::Text(text),
                b"n" => Value::Number(text),
                b"u" => Value::Unsupported(text),
                _ => Value::Null,
            };
            set(&path, value)?;
            path.clear();
        }
        Ok(())
    }

    pub(crate) fn take_layer(&mut self) -> Result<Layer, ConfigError> {
        let mut layer = Layer::default();
        self.take_given(&mut |path, value| layer.set(key(path), value, Unit::Milliseconds))?;
        Ok(layer)
    }

    pub(crate) fn take_draft(&mut self) -> Result<Draft, ConfigError> {
        let mut draft = Draft::default();
        self.take_given(&mut |path, value| draft.set(path, value))?;
        Ok(draft)
    }
}

pub fn key<'a>(path: &[&'a str]) -> &'a str {
    path.first().unwrap_or(&"")
}
