"""The Rust API's option setters and snapshot."""

from collections.abc import Iterator

from .core import struct_fields
from .schema import OPTIONS, SNAPSHOT, SNAPSHOT_DOC, Field, Option
from .text import File, lines, rust_doc

# For each kind of option, the type that its setter takes and the method of `Options` that takes that.
SETTERS = {
    "duration": ("Duration", "duration"),
    "delay": ("Duration", "duration"),
    "share": ("f64", "number"),
    "threshold": ("f64", "number"),
    "count": ("u32", "number"),
    "factor": ("f64", "number"),
    "seed": ("u64", "number"),
    "flag": ("bool", "set"),
    "mode": ("Mode", "set"),
}


def files() -> Iterator[File]:
    yield File("runtime/src/setters.rs", "options", setters())
    yield File("runtime/src/snapshot.rs", "snapshot", snapshot())


def setters() -> str:
    def setter(option: Option) -> str:
        kind, method = SETTERS.get(option.kind, ("&str", "set"))
        body = f'self.{method}("{option.name}", value)'
        return rust_doc(option.doc, f"pub fn {option.name}(self, value: {kind}) -> Self {{\n    {body}\n}}")

    return f"""\
//! A typed method for each option.

use std::time::Duration;

use crate::{{Mode, Options}};

impl Options {{
{lines(map(setter, OPTIONS), 4, gap=True)}
}}
"""


def snapshot() -> str:
    def convert(field: Field) -> str:
        duration = "{}.map(Duration::from_nanos)" if field.optional else "Duration::from_nanos({})"
        forms = {"options": "settings({}.fields())", "duration": duration, "share": "{}.map(fraction)"}
        form = forms.get(field.type, "{}")
        return f"{field.name}: {form.format(f'reading.{field.name}')},"

    return f"""\
//! A reading of a breaker, in Rust's own types.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::setting::{{Setting, fraction, settings}};
use crate::{{Mode, Rule, State}};

/// {SNAPSHOT_DOC}
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Snapshot {{
{struct_fields(options="BTreeMap<&'static str, Setting>", duration="Duration", share="f64")}
}}

impl Snapshot {{
    pub(crate) fn new(reading: libbreaker_core::Snapshot) -> Self {{
        Self {{
{lines(map(convert, SNAPSHOT), 12)}
        }}
    }}
}}
"""
