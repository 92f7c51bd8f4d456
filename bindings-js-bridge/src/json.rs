//! Snapshots as JSON.

use alloc::string::String;

use libbreaker_core::{Field, Fields};

/// An object whose keys are in JavaScript's casing.
pub fn object(fields: &Fields) -> String {
    let mut json = String::with_capacity(128);
    for (key, field) in fields {
        json += if json.is_empty() { "{\"" } else { ",\"" };
        let mut upper = false;
        for letter in key.bytes() {
            if letter != b'_' {
                json.push(char::from(if upper { letter.to_ascii_uppercase() } else { letter }));
            }
            upper = letter == b'_';
        }
        json += "\":";
        match field {
            Field::Table(inner) => json += &object(inner),
            _ => field.write_json(&mut json),
        }
    }
    json + "}"
}
