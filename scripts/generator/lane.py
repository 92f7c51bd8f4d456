"""The layout of the fast lane, for the core and for the hosts that run it in their own language."""

import textwrap
import zlib
from collections.abc import Iterator

from .schema import ROOT, load, read_enums
from .text import File, lines, pascal, rust_doc
from .typescript import block, documented

SCHEMA = load("lane")
WORD, FLAG = read_enums(SCHEMA).values()
BITS = {name: 1 << bit for bit, name in enumerate(FLAG.members, SCHEMA["words"][FLAG.name]["first_bit"])}
BOUNDS: list[int] = SCHEMA["bounds"]
TAG, TAG_DOC = SCHEMA["numbers"]["TAG"]
CLOSED, CLOSED_DOC = SCHEMA["numbers"]["CLOSED"]
CHECKSUM = zlib.crc32((ROOT / "schema/lane.toml").read_text(encoding="utf-8").encode())
CHECKSUM_DOC = "That of the layout and its rules, by which a host knows a library of another version."
BOUNDS_DOC = "The upper bounds of the histogram's buckets, in milliseconds."


def files() -> Iterator[File]:
    yield File("core/src/lane/layout.rs", "lane", rust())
    yield File("bindings-node/src/lane-layout.ts", "lane", typescript())
    yield File("bindings-jvm/src/main/java/libbreaker/LaneLayout.java", "lane", java())


def rust() -> str:
    words = (rust_doc(doc, f"{pascal(name)},") for name, doc in WORD.members.items())
    flags = (rust_doc(doc, f"pub const {name.upper()}: u64 = {BITS[name]:#x};") for name, doc in FLAG.members.items())
    items = [
        rust_doc(BOUNDS_DOC, f"pub const BOUNDS_MS: [u16; {len(BOUNDS)}] = {BOUNDS};"),
        rust_doc("How many words the lane has.", f"pub const WORDS: usize = {len(WORD.members)};"),
        rust_doc(WORD.doc, f"#[derive(Clone, Copy, Debug)]\npub enum {WORD.name} {{\n{lines(words, 4)}\n}}"),
        rust_doc(TAG_DOC, f"pub const TAG: u64 = {TAG:#x};"),
        rust_doc(CLOSED_DOC, f"pub const CLOSED: u64 = {CLOSED:#x};"),
        rust_doc(CHECKSUM_DOC, f"pub const CHECKSUM: u64 = {CHECKSUM:#x};"),
        *flags,
    ]
    return f"//! The lane's words and flags.\n\n{lines(items, gap=True)}\n"


def typescript() -> str:
    words = (documented(doc, f"{pascal(name)},") for name, doc in WORD.members.items())
    flags = (documented(doc, f"{pascal(name)} = {BITS[name]:#x},") for name, doc in FLAG.members.items())
    items = [
        documented(BOUNDS_DOC, f"export const BOUNDS_MS = {BOUNDS};"),
        documented(WORD.doc, block(f"export const enum {WORD.name}", words)),
        documented(
            FLAG.doc, block(f"export const enum {FLAG.name}", [documented(TAG_DOC, f"Tag = {TAG:#x},"), *flags])
        ),
    ]
    return f"\n{lines(items, gap=True)}\n"


def java() -> str:
    def constant(doc: str, declaration: str) -> str:
        return lines([*(f"// {line}" for line in textwrap.wrap(doc, 110)), f"static final {declaration};"])

    items = [
        constant(BOUNDS_DOC, f"long[] BOUNDS_MS = {{{', '.join(map(str, BOUNDS))}}}"),
        constant("The lane's size, in bytes.", f"int SIZE = {8 * len(WORD.members)}"),
        *(constant(doc, f"int AT_{name.upper()} = {8 * at}") for at, (name, doc) in enumerate(WORD.members.items())),
        constant(TAG_DOC, f"long TAG = {TAG:#x}"),
        constant(CLOSED_DOC, f"long CLOSED = {CLOSED:#x}L"),
        constant(CHECKSUM_DOC, f"long CHECKSUM = {CHECKSUM:#x}L"),
        *(constant(doc, f"long {name.upper()} = {BITS[name]:#x}") for name, doc in FLAG.members.items()),
    ]
    return f"""\
package libbreaker;

/** The fast lane's flags, and the offsets of its words in bytes. */
final class LaneLayout {{
{lines(items, 4)}

    private LaneLayout() {{}}
}}
"""
