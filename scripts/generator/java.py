"""Java's option methods, enums and snapshot."""

import re
import textwrap
from collections.abc import Iterator

from .schema import OPTIONS, SNAPSHOT, SNAPSHOT_DOC, WORDS, Enum, Field, Option
from .text import File, camel, camel_doc, lines

FOLDER = "bindings-jvm/src/main/java/libbreaker"
PARAMETERS = {
    "duration": "Duration time",
    "delay": "Duration time",
    "share": "double share",
    "threshold": "double share",
    "count": "int count",
    "seed": "long seed",
    "flag": "boolean enabled",
    "mode": "Mode mode",
}
FIELD_TYPES = {"count": "long", "duration": "Duration", "text": "String", "options": "Map<String, Object>"}
OPTIONS_NOTE = (
    " The keys are the names of the builder's methods. A value is a {@link Duration}, a {@link Long} count,"
    " a {@link Double} share from 0 to 1, a {@link Boolean}, a {@link Mode} or text, or null for off."
)


def files() -> Iterator[File]:
    # A region, since a generated base class would become part of the builder's public type.
    yield File(f"{FOLDER}/BreakerBuilder.java", "options", f"\n{lines(map(setter, OPTIONS), 4, gap=True)}\n\n", True)
    yield File(f"{FOLDER}/Snapshot.java", "snapshot", snapshot())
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


def java_type(field: Field) -> str:
    return FIELD_TYPES.get(field.type, field.type)


def getter(field: Field) -> str:
    kind, value = java_type(field), camel(field.name)
    if field.optional:
        kind, value = f"Optional<{kind}>", f"Optional.ofNullable({value})"
    doc = field.doc + OPTIONS_NOTE * (field.type == "options")
    return documented(doc, f"public {kind} {camel(field.name)}() {{\n    return {value};\n}}")


def snapshot() -> str:
    def read(field: Field) -> str:
        reads = {"count": "fields.int64()", "duration": "fields.duration()", "text": field.name, "options": field.name}
        return f"this.{camel(field.name)} = {reads.get(field.type, f'{field.type}.values()[fields.int32()]')};"

    counts = [camel(field.name) for field in SNAPSHOT if field.type == "count"]
    return f"""\
package libbreaker;

import java.time.Duration;
import java.util.Map;
import java.util.Optional;

/** {SNAPSHOT_DOC} */
public final class Snapshot {{
    /** Room for a {{@code breaker_snapshot_t}}, whose fields take at most a word each. */
    static final int WORDS = {len(SNAPSHOT)};

{lines((f"private final {java_type(field)} {camel(field.name)};" for field in SNAPSHOT), 4)}

    /** Reads a {{@code breaker_snapshot_t}} from after its {{@code size}}. */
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
