"""The C ABI's constants and snapshot, as Rust that cbindgen turns into breaker.h."""

import re
from collections.abc import Iterable, Iterator
from itertools import count

from .schema import EVENTS, INSTRUCTIONS, PROTOCOL_WORDS, SNAPSHOT, SNAPSHOT_DOC, WORDS, Enum, Field
from .text import File, lines, rust_doc

ONLY_FOR_C = '#![allow(dead_code, reason = "many are only for C")]'


def files() -> Iterator[File]:
    yield File("bindings-c/src/constants.rs", "words events", constants())
    yield File("bindings-c/src/protocol_constants.rs", "protocol words events", protocol_constants())
    yield File("bindings-c/src/snapshot.rs", "snapshot", snapshot())


def snake(name: str) -> str:
    return re.sub(r"\B([A-Z])", r"_\1", name).lower()


def declare(enum: Enum, numbers: Iterable[int] | None = None, base: str = "i32", how: str = "A `{}` constant.") -> str:
    """A type for the enum and a constant for each member, numbered from 0 unless `numbers` says otherwise."""
    kind, prefix = f"breaker_{snake(enum.name)}_t", f"BREAKER_{snake(enum.name.removesuffix('Kind')).upper()}_"
    members = (
        rust_doc(doc, f"pub const {prefix}{name.upper()}: {kind} = {number};")
        for (name, doc), number in zip(enum.members.items(), numbers or count(), strict=False)
    )
    return lines([rust_doc(f"{enum.doc} {how.format(prefix)}", f"pub type {kind} = {base};"), *members])


def constants() -> str:
    reason = Enum("Reason", WORDS["Reason"].doc, {"none": "It was not rejected.", **WORDS["Reason"].members})
    rule = Enum("Rule", WORDS["Rule"].doc, {"none": "The circuit is closed.", **WORDS["Rule"].members})
    bits = (1 << number for number in count())
    events = declare(WORDS["EventKind"], bits, "u32", "One `{}` bit, or several joined by `|`.")
    return f"""\
//! The constants of the enums that all hosts share.
{ONLY_FOR_C}

{lines([*map(declare, [WORDS["State"], WORDS["Mode"], reason]), declare(rule, count(-1)), events], gap=True)}
"""


def positions(owner: str, fields: list[Field]) -> Iterator[str]:
    for at, field in enumerate(fields):
        doc = field.doc or f"A {field.type} among the values of `{owner}`."
        yield rust_doc(doc, f"pub const BREAKER_AT_{owner.upper()}_{field.name.upper()}: usize = {at};")


def protocol_constants() -> str:
    return f"""\
//! The numbers in the protocol's records. A `BREAKER_AT_` constant is a position among the values.
{ONLY_FOR_C}

{lines(map(declare, [*PROTOCOL_WORDS.values(), WORDS["Form"]]), gap=True)}

{lines(line for each in INSTRUCTIONS for line in positions(each.name, each.values))}

{lines(line for event in EVENTS for line in positions(f"event_{event.name}", event.numbers))}
"""


def snapshot() -> str:
    members, values = [], []
    for field in SNAPSHOT:
        name, kind, value, doc = field.name, "u64", f"reading.{field.name}", field.doc
        if field.type == "duration":
            name, kind, value = f"{name}_ms", "f64", f"millis({value})"
        elif field.type == "share":
            kind, value = "f64", f"fraction({value})"
            doc += " From 0 to 1, or `BREAKER_NONE`."
        elif field.type in WORDS:
            kind, none = f"breaker_{snake(field.type)}_t", f"BREAKER_{snake(field.type).upper()}_NONE"
            value += f".map_or({none}, |word| word as {kind})" if field.optional else f" as {kind}"
        elif field.type != "count":
            continue  # Text and options have functions of their own.
        elif field.optional:
            kind, value = "i64", f"optional_count({value})"
            doc += " Otherwise -1."
        members.append(rust_doc(doc, f"pub {name}: {kind},"))
        values.append(f"{name}: {value},")
    return f"""\
//! A reading of a breaker, as C lays it out.

use libbreaker_core::Snapshot;

use crate::constants::*;
use crate::convert::{{fraction, millis, optional_count}};

/// {SNAPSHOT_DOC}
#[repr(C)]
pub struct breaker_snapshot_t {{
    /// Set this first: `breaker_snapshot_t snapshot = {{.size = sizeof snapshot}};`
    pub size: usize,
{lines(members, 4)}
}}

impl From<Snapshot> for breaker_snapshot_t {{
    fn from(reading: Snapshot) -> Self {{
        Self {{
            size: size_of::<Self>(),
{lines(values, 12)}
        }}
    }}
}}
"""
