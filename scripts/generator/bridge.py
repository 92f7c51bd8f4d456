"""What TypeScript and the bridge in Rust must agree on: numbers, enums and the exported functions."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from .lane import BOUNDS, WORD
from .schema import Enum, load, read_enums
from .text import File, bracketed, camel, lines, pascal, rust_doc
from .typescript import block, documented

SCHEMA = load("javascript")
ENUMS = read_enums(SCHEMA)
TYPES = {"u32": "number", "i32": "number", "f64": "number", "bool": "boolean", "String": "string", "": "void"}
# The members that take several positions.
LENGTHS = {("Slot", "lane"): len(WORD.members), ("Slot", "durations"): len(BOUNDS) + 2}


@dataclass(frozen=True)
class Function:
    name: str
    parameters: list[tuple[str, str]]
    result: str


def read_function(signature: str) -> Function:
    name = signature.partition("(")[0]
    return Function(name, re.findall(r"(\w+): (\w+)", signature), signature.partition(" -> ")[2])


FUNCTIONS = [read_function(signature) for signature in SCHEMA["functions"]]


def files() -> Iterator[File]:
    yield File("bindings-js-bridge/src/interface.rs", "javascript", rust())
    yield File("bindings-node/src/bridge.ts", "javascript", typescript())


def variants(enum: Enum) -> Iterator[tuple[str, str]]:
    """Each member's doc, and its declaration, which is the same in both languages."""
    bits = SCHEMA["words"][enum.name].get("bits")
    position, length = 0, 1
    for member, doc in enum.members.items():
        number = f" = {1 << position}" if bits else f" = {position}" if length > 1 else ""
        yield doc, f"{pascal(member)}{number},"
        length = LENGTHS.get((enum.name, member), 1)
        position += length


def rust_enum(enum: Enum) -> str:
    members = lines((rust_doc(doc, member) for doc, member in variants(enum)), 4)
    declaration = rust_doc(enum.doc, f"#[derive(Clone, Copy)]\npub enum {enum.name} {{\n{members}\n}}")
    if not SCHEMA["words"][enum.name].get("incoming"):
        return declaration
    *others, last = map(pascal, enum.members)
    arms = [*(f"{index} => Self::{member}," for index, member in enumerate(others)), f"_ => Self::{last},"]
    return f"""\
{declaration}

impl From<u32> for {enum.name} {{
    fn from(number: u32) -> Self {{
        match number {{
{lines(arms, 12)}
        }}
    }}
}}"""


def rust() -> str:
    def signature(function: Function) -> str:
        parameters = ", ".join(f"{name}: {'u32' if kind in ENUMS else kind}" for name, kind in function.parameters)
        return f"{function.name}({parameters}){function.result and ' -> '}{function.result};"

    numbers = [rust_doc(doc, f"pub const {name}: usize = {value};") for name, (value, doc) in SCHEMA["numbers"].items()]
    return f"""\
//! What JavaScript and the bridge agree on.

{lines([*numbers, *map(rust_enum, ENUMS.values())], gap=True)}

/// Hands the signature of every function of [`Bridge`](crate::Bridge) to the macro `$export`.
/// An enum crosses as its number.
#[macro_export]
macro_rules! exports {{
    ($export:ident) => {{
        $export! {{
{lines(map(signature, FUNCTIONS), 12)}
        }}
    }};
}}
"""


def typescript() -> str:
    def enum(each: Enum) -> str:
        members = (documented(doc, member) for doc, member in variants(each))
        return documented(each.doc, block(f"export const enum {each.name}", members))

    def signature(function: Function) -> str:
        parameters = [f"{camel(name)}: {TYPES.get(kind, kind)}" for name, kind in function.parameters]
        return bracketed(f"{camel(function.name)}(", parameters, f"): {TYPES[function.result]};", 2)

    numbers = [documented(doc, f"export const {name} = {value};") for name, (value, doc) in SCHEMA["numbers"].items()]
    core = documented(
        "bindings-js-bridge/ says what each does.", block("export interface Core", map(signature, FUNCTIONS))
    )
    return f"\n{lines([*numbers, *map(enum, ENUMS.values()), core], gap=True)}\n"
