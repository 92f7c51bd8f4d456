//! `breaker check`

use std::collections::BTreeMap;
use std::path::Path;

use libbreaker_core::options::Settings;
use libbreaker_core::registry::Config;
use libbreaker_core::{Field, Quoted};
use libbreaker_host::load_config;
use serde_json::{Value, json};

use crate::failure::Failure;
use crate::output::Output;
use crate::secret::without_password;

const BULKHEAD_KEYS: [&str; 5] =
    ["max_concurrent", "adaptive_limit", "max_queue", "max_wait", "shed_above"];

/// Each option, its value and the layer that gave it.
type Explained = Vec<(&'static str, Field, String)>;

pub fn run(file: &Path, wanted: &[String], all: bool, out: &mut Output) -> Result<(), Failure> {
    let config = load_config(file)?;
    let named = config.names();
    let names = match wanted {
        [] => named.clone(),
        _ => wanted.iter().map(String::as_str).collect(),
    };
    let mut breakers = Vec::new();
    for name in names {
        breakers.push((name, config.explain(name)?));
    }
    let others = config.explain("")?;
    if file.metadata().is_ok_and(|about| about.is_file() && about.len() == 0) {
        out.warn("the file is empty; a registry will load it, but will refuse to reload it")?;
    }
    if out.wants_json {
        return out.json(&as_json(&config, &breakers, &others));
    }

    out.line(&format!("{} is valid.", file.display()))?;
    let store = config.store().map_or("none, so each process acts alone".into(), without_password);
    let most = config.max_breakers().to_string();
    out.table("  ", &[["store".into(), store], ["max_breakers".into(), most]])?;
    for (name, options) in &breakers {
        print(&format!("Breaker {}", Quoted(name)), options, all, out)?;
    }
    if wanted.is_empty() {
        print(
            if named.is_empty() { "Every breaker" } else { "Any other breaker" },
            &others,
            all,
            out,
        )?;
        for (name, settings) in config.bulkheads() {
            out.line("")?;
            out.line(&format!("Bulkhead {}", Quoted(name)))?;
            let rows = limits(settings).map(|(key, value)| [key.into(), value.to_string()]);
            out.table("  ", &rows.collect::<Vec<_>>())?;
        }
    }
    out.line("")?;
    if !all {
        out.line("The other options are at their defaults, which --all shows.")?;
    }
    out.line("Options given in code, and a fleet's overrides, are not seen here.")
}

fn print(title: &str, options: &Explained, all: bool, out: &mut Output) -> Result<(), Failure> {
    let shown = options.iter().filter(|(.., layer)| all || layer != "built-in");
    let rows: Vec<_> = shown
        .map(|(key, value, layer)| [(*key).into(), value.to_string(), layer.clone()])
        .collect();
    out.line("")?;
    out.line(title)?;
    if rows.is_empty() { out.line("  no option is given") } else { out.table("  ", &rows) }
}

fn limits(settings: &Settings) -> impl Iterator<Item = (&'static str, Field)> {
    settings.fields().into_iter().filter(|(key, _)| BULKHEAD_KEYS.contains(key))
}

fn as_json(config: &Config, breakers: &[(&str, Explained)], others: &Explained) -> Value {
    let option = |(key, field, layer): &(&'static str, Field, String)| {
        (*key, json!({ "value": value(field), "text": field.to_string(), "layer": layer }))
    };
    let options = |explained: &Explained| Value::from_iter(explained.iter().map(option));
    let breakers: BTreeMap<_, _> =
        breakers.iter().map(|(name, all)| (name, options(all))).collect();
    let bulkheads = config.bulkheads().map(|(name, settings)| {
        (name, Value::from_iter(limits(settings).map(|(key, field)| (key, value(&field)))))
    });
    json!({
        "store": config.store().map(without_password),
        "max_breakers": config.max_breakers(),
        "breakers": breakers,
        "other_breakers": options(others),
        "bulkheads": Value::from_iter(bulkheads),
    })
}

/// As in a snapshot's JSON: durations in milliseconds, shares from 0 to 1, and null for off.
fn value(field: &Field) -> Value {
    let mut text = String::new();
    field.write_json(&mut text);
    serde_json::from_str(&text).unwrap_or_default()
}
