"""Python's types for words, options, events and snapshots."""

import textwrap
from collections.abc import Iterator

from .schema import EVENTS, OPTIONS, PRESETS, SNAPSHOT, SNAPSHOT_DOC, WORDS, Field
from .text import File, bracketed, lines, quoted

OPTION_TYPES = {
    "duration": "Duration | None",
    "delay": "Duration | None",
    "share": "Share",
    "threshold": "Share",
    "count": "Count",
    "factor": 'float | Literal["default"] | None',
    "seed": "Count",
    "flag": "bool | Unset",
    "mode": 'Mode | Literal["default"] | None',
    "preset": f"Literal[{', '.join(quoted(PRESETS))}] | Unset",
}
FIELD_TYPES = {
    "count": "int",
    "duration": "float",
    "share": "float",
    "flag": "bool",
    "text": "str",
    "options": "dict[str, float | str | bool | None]",
    "Form": f"Literal[{', '.join(quoted(WORDS['Form'].members))}]",
    "Rule": "str",
}
# Those of the first release. Later ones have defaults, so that code which makes a `Snapshot` goes on working.
REQUIRED_SNAPSHOT_FIELDS = 18
ALIASES = {"State": "State", "Mode": "Mode", "Reason": "Reason", "Status": "Status", "EventKind": "Kind"}


def files() -> Iterator[File]:
    yield File("bindings-python/python/libbreaker/_generated.py", "options words events snapshot", module())


def documented(item: str, doc: str) -> str:
    wrapped = textwrap.wrap(doc, 110)
    return f'{item}\n"""{lines(wrapped)}' + ('"""' if len(wrapped) == 1 else '\n"""')


def alias(name: str) -> str:
    return bracketed(f"{ALIASES[name]}: TypeAlias = Literal[", quoted(WORDS[name].members), "]", 4)


def snapshot_field(field: Field) -> str:
    unit = {"duration": " In seconds.", "options": " Durations are seconds, shares 0 to 1, and off is None."}
    kind = FIELD_TYPES.get(field.type, field.type) + " | None" * field.optional
    if field in SNAPSHOT[REQUIRED_SNAPSHOT_FIELDS:]:
        kind += " = None" if field.optional else " = 0"
    return documented(f"{field.name}: {kind}", field.doc + unit.get(field.type, ""))


def event_fields() -> Iterator[str]:
    """One class serves every kind, so a field's doc says what it means in each."""
    every = [(event.name, field) for event in EVENTS for field in event.fields]
    for name, kind in {field.name: field.type for _, field in every}.items():
        kinds_by_doc: dict[str, list[str]] = {}
        for event, field in every:
            if field.name == name:
                kinds_by_doc.setdefault(field.doc, []).append(event)
        docs = (f"Of {', '.join(kinds)}: {doc[0].lower()}{doc[1:]}" for doc, kinds in kinds_by_doc.items())
        yield documented(f"{name}: {FIELD_TYPES.get(kind, kind)} | None = None", " ".join(docs))


def module() -> str:
    options = (documented(f"{o.name}: {OPTION_TYPES.get(o.kind, 'str | Unset')}", o.doc) for o in OPTIONS)
    return f'''\
"""The types that every host shares. Later releases may add fields to these classes and members to these names."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Literal, TypeAlias, TypedDict

{lines(map(alias, ALIASES))}

Duration: TypeAlias = float | str | timedelta
Unset: TypeAlias = Literal["off", "default", False] | None
Count: TypeAlias = int | Unset
Share: TypeAlias = float | str | None


class PlainOptions(TypedDict, total=False):
    """The options that are plain values."""

{lines(options, 4)}


@dataclass(frozen=True, kw_only=True, repr=False)
class Event:
    """What a listener hears. A field that does not apply to its kind is None. Times are seconds."""

    kind: Kind
    breaker: str
    command: str | None = None
    bulkhead: str | None = None
    error: BaseException | None = None
{lines(event_fields(), 4)}

    def __repr__(self) -> str:
        given = (f"{{name}}={{value!r}}" for name, value in vars(self).items() if value is not None)
        return f"Event({{', '.join(given)}})"


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    """{SNAPSHOT_DOC}"""

{lines(map(snapshot_field, SNAPSHOT), 4)}
'''
