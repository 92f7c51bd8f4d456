"""Java's option methods, enums, snapshot and event."""

import re
import textwrap
from collections.abc import Iterator

from .schema import EVENTS, OPTIONS, SNAPSHOT, SNAPSHOT_DOC, WORDS, Enum, Field, Option
from .text import File, camel, camel_doc, lines

FOLDER = "bindings-jvm/src/main/java/libbreaker"
PARAMETERS = {
    "duration": "Duration time",
    "delay": "Duration time",
    "share": "double share",
    "threshold": "double share",
    "count": "int count",
    "factor": "double factor",
    "seed": "long seed",
    "flag": "boolean enabled",
    "mode": "Mode mode",
}
FIELD_TYPES = {"count": "long", "duration": "Duration", "text": "String", "options": "Map<String, Object>"}
# Numbers that may be absent have types of their own.
OPTIONAL_NUMBERS = {"count": "OptionalLong", "share": "OptionalDouble"}
OPTIONS_NOTE = (
    " The keys are the names of the builder's methods. A value is a {@link Duration}, a {@link Long} count,"
    " a {@link Double} share from 0 to 1, a {@link Boolean}, a {@link Mode} or text, or null for off."
)


def files() -> Iterator[File]:
    # A region, since a generated base class would become part of the builder's public type.
    yield File(f"{FOLDER}/BreakerBuilder.java", "options", f"\n{lines(map(setter, OPTIONS), 4, gap=True)}\n\n", True)
    yield File(f"{FOLDER}/Snapshot.java", "snapshot", snapshot())
    yield File(f"{FOLDER}/Event.java", "events words", f"\n{lines(event_members(), 4, gap=True)}\n\n", True)
    for name in ["State", "Mode", "Reason", "Status", "Rule"]:
        source = f"package libbreaker;\n\nimport java.util.Locale;\n\n{enum(WORDS[name])}\n"
        yield File(f"{FOLDER}/{name}.java", "words", source)


def documented(doc: str, item: str) -> str:
    wrapped = textwrap.wrap(re.sub("`(.*?)`", r"{@code \1}", camel_doc(doc)), 105)
    if len(wrapped) == 1:
        return f"/** {wrapped[0]} */\n{item}"
    return lines(["/**", *(f" * {line}" for line in wrapped), " */", item])


def setter(option: Option) -> str:
    parameter = PARAMETERS.get(option.kind, "String text")
    body = f'return option("{option.name}", {parameter.split()[1]});'
    doc = option.doc + " From 0 to 1." * parameter.endswith("share")
    return documented(doc, f"public BreakerBuilder {camel(option.name)}({parameter}) {{\n    {body}\n}}")


def enum(words: Enum) -> str:
    members = lines((documented(doc, f"{name.upper()},") for name, doc in words.members.items()), 4)
    declaration = f"""\
public enum {words.name} {{
{members.removesuffix(",")};

    /** The word that every other host uses, such as {{@code {max(words.members, key=len)}}}. */
    @Override
    public String toString() {{
        return name().toLowerCase(Locale.ROOT);
    }}
}}"""
    return documented(f"{words.doc} Later releases may add members.", declaration)


def is_optional_number(field: Field) -> bool:
    return field.optional and field.type in OPTIONAL_NUMBERS


def java_type(field: Field) -> str:
    return OPTIONAL_NUMBERS[field.type] if is_optional_number(field) else FIELD_TYPES.get(field.type, field.type)


def getter(field: Field) -> str:
    kind, value = java_type(field), camel(field.name)
    if field.optional and not is_optional_number(field):
        kind, value = f"Optional<{kind}>", f"Optional.ofNullable({value})"
    doc = field.doc + OPTIONS_NOTE * (field.type == "options") + " From 0 to 1." * (field.type == "share")
    return documented(doc, f"public {kind} {camel(field.name)}() {{\n    return {value};\n}}")


def event_members() -> Iterator[str]:
    yield enum(Enum("Kind", "What happened.", WORDS["EventKind"].members))
    yield enum(WORDS["Form"])
    counts = ", ".join(str(len(event.numbers)) for event in EVENTS)
    yield f"/** How many values each kind has. */\nprivate static final int[] COUNTS = {{{counts}}};"
    others = "\n            && ".join(f"kind != Kind.{event.name.upper()}" for event in EVENTS if not event.call)
    yield f"boolean isAboutACall() {{\n    return {others};\n}}"
    for name in dict.fromkeys(field.name for event in EVENTS for field in event.numbers):
        yield event_getter(name)


def event_getter(name: str) -> str:
    """One getter serves every kind that has a field of this name."""
    found = [(event, at, field) for event in EVENTS for at, field in enumerate(event.numbers) if field.name == name]
    field = found[0][2]
    # The released API has these two as int.
    count = "int" if name in ("attempt", "attempts") else "long"
    kind, read, absent = {
        "count": (count, f"({count}) values[%d]", "0"),
        "flag": ("boolean", "values[%d] > 0", "false"),
        "duration": ("Optional<Duration>", "Optional.ofNullable(Native.duration(values[%d]))", "Optional.empty()"),
        "Reason": ("Optional<Reason>", "Optional.of(Native.reason((int) values[%d]))", "Optional.empty()"),
    }.get(field.type, (f"Optional<{field.type}>", f"word({field.type}.values(), values[%d])", "Optional.empty()"))
    if is_optional_number(field):
        kind = java_type(field)
        read, absent = f"Native.{field.type}(values[%d])", f"{kind}.empty()"
    kinds_by_doc: dict[str, list[str]] = {}
    for event, _, field in found:
        kinds_by_doc.setdefault(field.doc, []).append(f"`{event.name.upper()}`")
    docs = [f"Of {', '.join(kinds)}: {doc[0].lower()}{doc[1:]}" for doc, kinds in kinds_by_doc.items()]
    cases = [f"case {event.name.upper()}:\n    return {read % at};" for event, at, _ in found]
    body = lines(["switch (kind) {", lines([*cases, f"default:\n    return {absent};"], 4), "}"], 4)
    doc = " ".join(docs) + " Otherwise 0." * (absent == "0") + " From 0 to 1." * (field.type == "share")
    return documented(doc, f"public {kind} {camel(name)}() {{\n{body}\n}}")


def snapshot() -> str:
    def read(field: Field) -> str:
        offset = f"Layout.SNAPSHOT_{field.name.upper()}"
        reads = {
            "count": f"Native.count(fields.int64({offset}))" if field.optional else f"fields.int64({offset})",
            "share": f"Native.share(fields.number({offset}))",
            "duration": f"fields.duration({offset}_MS)",
            "text": field.name,
            "options": field.name,
        }
        word = f"fields.word({offset}, {field.type}.values())"
        return f"this.{camel(field.name)} = {reads.get(field.type, word)};"

    counts = [camel(field.name) for field in SNAPSHOT if field.type == "count" and not field.optional]
    return f"""\
package libbreaker;

import java.time.Duration;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalDouble;
import java.util.OptionalLong;

/** {SNAPSHOT_DOC} */
public final class Snapshot {{
{lines((f"private final {java_type(field)} {camel(field.name)};" for field in SNAPSHOT), 4)}

    /** Reads a {{@code breaker_snapshot_t}}. */
    Snapshot(String name, Map<String, Object> options, Struct fields) {{
{lines(map(read, SNAPSHOT), 8)}
    }}

{lines(map(getter, SNAPSHOT), 4, gap=True)}

    @Override
    public String toString() {{
        return "Snapshot[" + name + ", " + state
{lines((f'+ ", {name}=" + {name}' for name in counts), 16)}
                + "]";
    }}
}}
"""
