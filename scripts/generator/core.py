"""The core's option table, enums, event fields and snapshot."""

import re
from collections.abc import Iterable, Iterator

from .schema import EVENTS, OPTIONS, PRESETS, PROTOCOL_WORDS, SNAPSHOT, SNAPSHOT_DOC, WORDS, Enum, Event, Field, Option
from .text import File, lines, pascal, rust_doc

UNITS = {"ms": "MILLISECOND", "s": "SECOND", "min": "MINUTE", "h": "HOUR", "%": "PERCENT"}


def files() -> Iterator[File]:
    yield File("core/src/options/table.rs", "options", option_table())
    yield File("core/src/words.rs", "words events", enums("all hosts share", WORDS.values(), "#[non_exhaustive]\n"))
    yield File("core/src/protocol/words.rs", "protocol", enums("instructions use", PROTOCOL_WORDS.values()))
    yield File("core/src/event_fields.rs", "events", event_fields())
    yield File("core/src/snapshot.rs", "snapshot", snapshot())


def value(given: str | int) -> str:
    """A default or a preset's value as the number that `Settings` holds."""
    if isinstance(given, int):
        return str(int(given))
    if given in WORDS["Mode"].members:
        return f"Mode::{pascal(given)} as u64"
    if given == "off":
        return "OFF"
    if not (match := re.fullmatch(rf"(\d+)({'|'.join(UNITS)})", given)):
        raise SystemExit(f"schema/options.toml: write {given!r} as a whole number of {', '.join(UNITS)}")
    return {"0": "0", "1": UNITS[match[2]]}.get(match[1], f"{match[1]} * {UNITS[match[2]]}")


def option_row(option: Option) -> str:
    kind = f"Count({option.least}, {option.most:_})" if option.kind == "count" else pascal(option.kind)
    default = value(option.default) + " * WHOLE" * (option.kind == "factor")
    row = f'{pascal(option.name)} "{option.name}" Kind::{kind}, {default}, {str(option.off).lower()};'
    return rust_doc(option.doc, row)


def preset(name: str) -> str:
    rows = (f"{pascal(key)} = {value(given)}," for key, given in PRESETS[name].items())
    return f'"{name}" {{\n{lines(rows, 4)}\n}}'


def option_table() -> str:
    return f"""\
//! Every key with its kind, its default and whether it may be off, and the presets.

use super::kind::{{Kind, OFF, PERCENT, presets, table}};
use crate::chance::WHOLE;
use crate::time::*;
use crate::words::Mode;

table! {{
{lines(map(option_row, OPTIONS), 4)}
}}

presets! {{
{lines(map(preset, PRESETS), 4)}
}}
"""


def enums(users: str, listed: Iterable[Enum], attributes: str = "") -> str:
    def declare(enum: Enum) -> str:
        members = (rust_doc(doc, f'{pascal(name)} = "{name}",') for name, doc in enum.members.items())
        body = rust_doc(enum.doc, f"{attributes}{enum.name} {{\n{lines(members, 4)}\n}}")
        return f"word_enum! {{\n{lines([body], 4)}\n}}"

    return f"""\
//! The enums that {users}.

use crate::word_enum::word_enum;

{lines(map(declare, listed), gap=True)}
"""


def event_row(event: Event) -> str:
    def describe(field: Field) -> str:
        kind = f"Word({field.type}::NAMES)" if field.type in WORDS else pascal(field.type)
        return f'("{field.name}", Type::{kind}),'

    return f"// {event.name}\n&[\n{lines(map(describe, event.fields), 4)}\n],".replace("\n\n", "")


def pattern(event: Event, bound: str) -> str:
    variants = filter(None, [pascal(event.name), event.variant])
    return " | ".join(f"Self::{name}" + f" {{ {bound} }}" * bool(event.fields) for name in variants)


def numbers_arm(event: Event) -> str:
    def number(field: Field) -> str:
        if field.type not in WORDS:
            if field.optional and field.type != "duration":
                return f"{field.source}.map_or(Number::Absent, Number::{pascal(field.type)})"
            return f"Number::{'time' if field.type == 'duration' else 'count'}({field.source})"
        if field.optional:
            return f"{field.source}.map_or(Number::Absent, |word| Number::Count(word as u64))"
        return f"Number::Count({field.source} as u64)"

    names = dict.fromkeys(field.source.split(".")[0] for field in event.numbers)
    bound = ", ".join(name for name in names if name != "self")
    stores = (f"numbers[{at}] = {number(field)};" for at, field in enumerate(event.numbers))
    return f"{pattern(event, bound)} => {{\n{lines(stores, 4)}\n}}"


def event_fields() -> str:
    kinds = (f"{pattern(e, '..')} => EventKind::{pascal(e.name)}," for e in EVENTS)
    return f"""\
//! The fields of each kind of event.

use crate::event::Event;
use crate::field::{{Fields, Number, Type}};
use crate::words::*;

#[rustfmt::skip]
const FIELDS: &[&[(&str, Type)]] = &[
{lines(map(event_row, EVENTS), 4)}
];

impl Event {{
    /// Which kind it is.
    pub fn kind(&self) -> EventKind {{
        match self {{
{lines(kinds, 12)}
        }}
    }}

    /// The fields that are not text, in the order of [`Self::fields`]. The rest are absent.
    #[rustfmt::skip]
    pub fn numbers(&self) -> [Number; Number::MOST] {{
        let mut numbers = [Number::Absent; Number::MOST];
        match *self {{
{lines((numbers_arm(event) for event in EVENTS if event.numbers), 12)}
            _ => {{}}
        }}
        numbers
    }}

    /// The event by name, `kind` first.
    pub fn fields(&self) -> Fields {{
        let kind = self.kind();
        Type::fields(kind.name(), FIELDS[kind as usize], &self.numbers(), self.text())
    }}
}}
"""


def struct_fields(**types: str) -> str:
    """The snapshot's fields as a Rust struct declares them, given the types that differ among crates."""

    def declare(field: Field) -> str:
        kind = {"text": "String", "count": "u64", "flag": "bool", **types}.get(field.type, field.type)
        return rust_doc(field.doc, f"pub {field.name}: {f'Option<{kind}>' if field.optional else kind},")

    return lines(map(declare, SNAPSHOT), 4)


def snapshot() -> str:
    def named(field: Field) -> str:
        forms = {"text": "Text({}.clone())", "options": "Table({}.fields())", "duration": "duration({})"}
        form = "Word({}.name())" if field.type in WORDS else forms.get(field.type, pascal(field.type) + "({})")
        if field.optional and field.type != "duration":
            some = f"|it| Field::{form.format('it')}" if field.type in WORDS else f"Field::{pascal(field.type)}"
            return f'("{field.name}", self.{field.name}.map_or(Field::Null, {some})),'
        return f'("{field.name}", Field::{form.format(f"self.{field.name}")}),'

    return f"""\
//! A reading of a breaker.

use alloc::{{string::String, vec, vec::Vec}};

use crate::chance::Share;
use crate::field::{{Field, Fields}};
use crate::histogram::Histogram;
use crate::options::Settings;
use crate::time::Nanos;
use crate::words::*;

/// By reason, then enforced and dry run.
pub(crate) type Rejections = [[u64; 2]; Reason::ALL.len()];

/// {SNAPSHOT_DOC}
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Snapshot {{
{struct_fields(options="Settings", duration="Nanos", share="Share")}
    /// Durations by command, from while the `histogram` option was on.
    pub histograms: Vec<Histogram>,
    pub(crate) rejections: Rejections,
}}

impl Snapshot {{
    /// The snapshot by name, as every host shows it.
    pub fn fields(&self) -> Fields {{
        vec![
{lines(map(named, SNAPSHOT), 12)}
        ]
    }}
}}
"""
