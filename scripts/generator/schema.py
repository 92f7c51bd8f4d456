"""The files of schema/, as typed values. Their own comments explain the keys."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class Option:
    name: str
    kind: str
    doc: str
    default: str | int = "off"
    off: bool = False
    least: int = 1
    most: int = 1_000_000_000


@dataclass(frozen=True)
class Enum:
    name: str
    doc: str
    members: dict[str, str]
    """The doc of each member, by its name."""


@dataclass(frozen=True)
class Field:
    name: str
    type: str
    optional: bool = False
    doc: str = ""
    source: str = ""
    """Where the core keeps it."""


@dataclass(frozen=True)
class Event:
    name: str
    doc: str
    fields: list[Field]
    call: bool = False
    error: str | None = None
    variant: str | None = None

    @property
    def numbers(self) -> list[Field]:
        """The fields that cross a language boundary as numbers, in their positions."""
        return [field for field in self.fields if field.type != "text"]


@dataclass(frozen=True)
class Instruction:
    name: str
    doc: str
    values: list[Field]
    detail: str | None = None


def load(name: str) -> dict[str, Any]:
    return tomllib.loads((ROOT / "schema" / f"{name}.toml").read_text(encoding="utf-8"))


def read_enums(file: dict[str, Any]) -> dict[str, Enum]:
    return {name: Enum(name, table["doc"], dict(table["members"])) for name, table in file["words"].items()}


def read_fields(table: dict[str, Any]) -> list[Field]:
    return [
        Field(name, row["type"].rstrip("?"), row["type"].endswith("?"), row["doc"], row.get("from", name))
        for name, row in table.get("fields", {}).items()
    ]


OPTIONS = [Option(name, **row) for name, row in load("options")["options"].items()]
PRESETS: dict[str, dict[str, str | int]] = load("options")["presets"]
EVENTS = [Event(name, **table | {"fields": read_fields(table)}) for name, table in load("events").items()]
SNAPSHOT = read_fields(load("snapshot"))
SNAPSHOT_DOC: str = load("snapshot")["doc"]
INSTRUCTIONS = [
    Instruction(**table | {"values": [Field(*value) for value in table.get("values", [])]})
    for table in load("protocol")["instruction"]
]

WORDS = read_enums(load("words"))
WORDS["EventKind"] = Enum("EventKind", "The kinds of event.", {event.name: event.doc for event in EVENTS})
PROTOCOL_WORDS = read_enums(load("protocol"))
PROTOCOL_WORDS["InstructionKind"] = Enum(
    "InstructionKind", "The kinds of instruction.", {instruction.name: instruction.doc for instruction in INSTRUCTIONS}
)
