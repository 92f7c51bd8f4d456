"""TypeScript's types for options, words, snapshots and events, and the numbers in the protocol's records."""

from collections.abc import Iterable, Iterator

from .schema import EVENTS, INSTRUCTIONS, OPTIONS, PRESETS, PROTOCOL_WORDS, SNAPSHOT, SNAPSHOT_DOC, WORDS, Event, Field
from .text import File, bracketed, camel, camel_doc, lines, pascal, quoted

OPTION_TYPES = {
    "duration": "Duration",
    "delay": "Duration",
    "share": "Share",
    "threshold": "Share",
    "count": "Count",
    "factor": 'number | "default"',
    "seed": 'number | bigint | "default"',
    "flag": 'boolean | "default"',
    "mode": 'Mode | "default"',
    "preset": " | ".join(quoted([*PRESETS, "default"])),
}
FIELD_TYPES = {
    "count": "number",
    "duration": "number",
    "share": "number",
    "flag": "boolean",
    "text": "string",
    "options": "{ [Key in keyof Settings]-?: number | string | boolean | null }",
    "Form": " | ".join(quoted(WORDS["Form"].members)),
    "Rule": "string",
}
ERRORS = {"always": "error: Anything;", "maybe": "error?: Anything;", "rejection": "error: RejectedError;"}
UNIONS = ["State", "Mode", "Reason", "Status"]
NAME_LISTS = {
    "State": "STATES",
    "Reason": "REASONS",
    "Status": "STATUSES",
    "Form": "FORMS",
    "Rule": "OPENING_RULES",
    "EventKind": "EVENT_KINDS",
}


def files() -> Iterator[File]:
    yield File("bindings-node/src/words.ts", "words events", words())
    yield File("bindings-node/src/settings.ts", "options", settings())
    yield File("bindings-node/src/snapshot.ts", "snapshot", snapshot())
    yield File("bindings-node/src/event-fields.ts", "events", event_fields())
    yield File("bindings-node/src/records.ts", "protocol events", records())


def documented(doc: str, item: str) -> str:
    return f"/** {camel_doc(doc)} */\n{item}" if doc else item


def block(start: str, items: Iterable[str], end: str = "}") -> str:
    return f"{start} {{\n{lines(items, 2)}\n{end}"


def member(field: Field) -> str:
    unit = {"duration": " In milliseconds.", "options": " Durations are milliseconds, shares 0 to 1, and off is null."}
    kind = FIELD_TYPES.get(field.type, field.type) + " | null" * field.optional
    return documented(field.doc + unit.get(field.type, ""), f"{camel(field.name)}: {kind};")


def words() -> str:
    def union(name: str) -> str:
        members = quoted(WORDS[name].members)
        line = f"export type {name} = {' | '.join(members)};"
        tall = "\n  | ".join([f"export type {name} =", *members]) + ";"
        return documented(f"{WORDS[name].doc} Later releases may add members.", line if len(line) <= 120 else tall)

    def names(name: str) -> str:
        array = bracketed(f"export const {NAME_LISTS[name]} = [", quoted(WORDS[name].members), "] as const;", 2)
        return documented(f"@internal The members of {name}, by the core's numbers.", array)

    return f"\n{lines([*map(union, UNIONS), *map(names, NAME_LISTS)], gap=True)}\n"


def settings() -> str:
    members = (documented(o.doc, f"{camel(o.name)}: {OPTION_TYPES.get(o.kind, 'string')};") for o in OPTIONS)
    return f"""\
import type {{ Mode }} from "./words.js";

/** Milliseconds, or text with a unit: `"250ms"`, `"1.5s"`, `"1m30s"`, `"1h"`, `"PT10S"`. */
export type Duration = number | string;
/** `0.5` or `"50%"`. */
export type Share = number | string;
/** A whole number. */
export type Count = number | "off" | "default";

/** Every key may be left out, or be null or undefined, which mean the same. */
export type Optional<T> = {{ [Key in keyof T]?: T[Key] | null | undefined }};

/** The options that are plain values. `"off"` switches one off, and `"default"` takes back what was given. */
export type Settings = Optional<{{
{lines(members, 2)}
}}>;
"""


def snapshot() -> str:
    return f"""\
import type {{ Settings }} from "./settings.js";
import type {{ Mode, State }} from "./words.js";

{documented(SNAPSHOT_DOC, block("export interface Snapshot", map(member, SNAPSHOT)))}
"""


def event_fields() -> str:
    def declare(event: Event) -> str:
        start = f"{event.name}: {'OfCall' if event.call else 'OfBreaker'}"
        own = [*([ERRORS[event.error]] if event.error else []), *map(member, event.fields)]
        return documented(event.doc, block(f"{start} &", own, "};") if own else f"{start};")

    return f"""\
import type {{ RejectedError }} from "./errors.js";
import type {{ Anything }} from "./types.js";
import type {{ Reason, State, Status }} from "./words.js";

interface OfBreaker {{
  /** That of the call which caused the event, if it has one. */
  command?: string;
}}

interface OfCall {{
  /** The call's command, if it has one. */
  command?: string;
  /** The shared bulkhead, if the breaker uses one. */
  bulkhead?: string;
}}

/** What each kind of event has beside `kind` and `breaker`. Later releases may add kinds and fields. */
{block("export interface EventFields", map(declare, EVENTS))}
"""


def records() -> str:
    def const_enum(name: str, doc: str, members: dict[str, str]) -> str:
        rows = (documented(about, f"{pascal(member)},") for member, about in members.items())
        return documented(doc, block(f"export const enum {name}", rows))

    def meanings(event: Event) -> str:
        lists = NAME_LISTS | {"flag": "FLAGS"}
        rows = [f"{camel(field.name)}: {lists.get(field.type, 'null')}," for field in event.numbers]
        return f"// {event.name}\n" + (f"{{\n{lines(rows, 2)}\n}}," if rows else "{},")

    enums = [const_enum(enum.name, enum.doc, enum.members) for enum in PROTOCOL_WORDS.values()]
    enums.append(const_enum("EventNumber", "The kinds of event, as numbers.", WORDS["EventKind"].members))
    for each in INSTRUCTIONS:
        if each.values:
            doc, members = f"Positions among the values of `{each.name}`.", [value.name for value in each.values]
            enums.append(const_enum(f"{pascal(each.name)}Value", doc, dict.fromkeys(members, "")))
    return f"""\
import {{ {", ".join(sorted(NAME_LISTS.values()))} }} from "./words.js";

{lines(enums, gap=True)}

const FLAGS = [false, true];

/** The fields of each kind of event in order, with what each number stands for, or null if it stands for itself. */
const EVENT_FIELDS: Record<string, readonly unknown[] | null>[] = [
{lines(map(meanings, EVENTS), 2)}
];

/** Makes an event of the values from `at` on. One that is negative or NaN is absent, and becomes null. */
export function readEvent(kind: EventNumber, values: ArrayLike<number>, at: number): Record<string, unknown> {{
  const event: Record<string, unknown> = {{ kind: EVENT_KINDS[kind] }};
  const fields = EVENT_FIELDS[kind];
  for (const name in fields) {{
    const value = values[at++] as number;
    event[name] = value >= 0 ? (fields[name]?.[value] ?? value) : null;
  }}
  return event;
}}
"""
