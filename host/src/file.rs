//! Config files and the environment, fed to the core value by value.

mod yaml;

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::{env, fmt};

use libbreaker_core::ConfigError;
use libbreaker_core::options::Value;
use libbreaker_core::registry::{Config, Draft};
use serde::de::{self, DeserializeSeed};

use crate::store::Store;

const LARGEST: u64 = 8 << 20;

/// The language of a config.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// TOML.
    Toml,
    /// JSON.
    Json,
    /// YAML.
    Yaml,
}

/// The names and values of environment variables. `None` stands for those of the process.
pub type Variables = Option<Vec<(String, String)>>;

/// Reads a config that is given as text.
pub fn parse_config(text: &str, format: Format) -> Result<Draft, ConfigError> {
    if text.len() as u64 > LARGEST {
        return Err(too_large());
    }
    let mut walk = Walk::default();
    let syntax = match format {
        Format::Yaml => return yaml::parse(text),
        Format::Json => {
            let mut json = serde_json::Deserializer::from_str(text);
            let walked = (&mut walk).deserialize(&mut json).and_then(|()| json.end());
            walked.map_err(|error| format!("not valid JSON: {error}"))
        }
        Format::Toml => {
            let walked =
                toml::Deserializer::parse(text).and_then(|toml| (&mut walk).deserialize(toml));
            walked.map_err(|error| describe(&error, text))
        }
    };
    match walk.error {
        Some(error) => Err(error),
        None => syntax.map(|()| walk.draft).map_err(ConfigError::new),
    }
}

/// Reads a file and the environment as a registry would, and connects to nothing.
pub fn load_config(path: &Path) -> Result<Config, ConfigError> {
    let config = load(path, true, None)?;
    config.store().map(Store::open).transpose().map_err(|error| within(path, error))?;
    Ok(config)
}

pub(crate) fn load(
    path: &Path,
    may_be_empty: bool,
    variables: Variables,
) -> Result<Config, ConfigError> {
    let draft = read(path, may_be_empty).map_err(|error| within(path, error))?;
    with_environment(draft, variables)?.finish().map_err(|error| within(path, error))
}

fn read(path: &Path, may_be_empty: bool) -> Result<Draft, ConfigError> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(LARGEST + 1).read_to_end(&mut bytes))
        .map_err(|error| ConfigError::new(format!("cannot be read: {error}")))?;
    if bytes.len() as u64 > LARGEST {
        return Err(too_large());
    }
    if bytes.is_empty() && !may_be_empty {
        return Err(ConfigError::new("is empty; to drop every setting, leave a blank line in it"));
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if malformed {
        return Err(ConfigError::new("is not UTF-8 text; save it as UTF-8"));
    }
    let format = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("json") => Format::Json,
        Some("yaml" | "yml") => Format::Yaml,
        _ => Format::Toml,
    };
    parse_config(&text, format)
}

pub(crate) fn with_environment(
    mut draft: Draft,
    variables: Variables,
) -> Result<Draft, ConfigError> {
    let text = |text: OsString| text.to_string_lossy().into_owned();
    let of_process = || env::vars_os().map(|(name, value)| (text(name), text(value))).collect();
    for (variable, value) in variables.unwrap_or_else(of_process) {
        draft.set_env(&variable, &value)?;
    }
    Ok(draft)
}

pub(crate) fn within(path: &Path, error: ConfigError) -> ConfigError {
    error.within(&path.display().to_string())
}

fn too_large() -> ConfigError {
    ConfigError::new("is larger than 8 MiB, the limit for a config")
}

/// The parser's own display quotes the line, which may hold a password.
fn describe(error: &toml::de::Error, text: &str) -> String {
    let span = error.span().unwrap_or_default();
    let line = text.bytes().take(span.start).filter(|byte| *byte == b'\n').count() + 1;
    let message = error.message();
    let key = text.get(span).filter(|_| message.starts_with("duplicate"));
    format!(
        "not valid TOML: {message}{} at line {line}",
        key.map_or("".into(), |k| format!(" {k}"))
    )
}

/// Visits a document without building it, so that a key given twice is seen.
#[derive(Default)]
struct Walk {
    draft: Draft,
    path: Vec<String>,
    error: Option<ConfigError>,
}

impl Walk {
    fn set<E: de::Error>(&mut self, value: Value<'_>) -> Result<(), E> {
        let path: Vec<&str> = self.path.iter().map(String::as_str).collect();
        self.draft.set(&path, value).map_err(|error| E::custom(self.error.insert(error)))
    }
}

impl<'de> DeserializeSeed<'de> for &mut Walk {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, document: D) -> Result<(), D::Error> {
        document.deserialize_any(self)
    }
}

impl<'de> de::Visitor<'de> for &mut Walk {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a table, text, a number or a boolean")
    }

    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        self.set(Value::Null)
    }

    fn visit_bool<E: de::Error>(self, flag: bool) -> Result<(), E> {
        self.set(Value::Text(&flag.to_string()))
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<(), E> {
        self.set(Value::Number(&number.to_string()))
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<(), E> {
        self.set(Value::Number(&number.to_string()))
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<(), E> {
        self.set(Value::Number(&number.to_string()))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<(), E> {
        self.set(Value::Text(text))
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, _: A) -> Result<(), A::Error> {
        self.set(Value::Unsupported("a list"))
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut table: A) -> Result<(), A::Error> {
        if self.path.len() == Draft::DEEPEST {
            return self.set(Value::Unsupported("a table"));
        }
        let mut empty = true;
        while let Some(key) = table.next_key::<String>()? {
            empty = false;
            self.path.push(key);
            table.next_value_seed(&mut *self)?;
            self.path.pop();
        }
        if empty { self.set(Value::Null) } else { Ok(()) }
    }
}
