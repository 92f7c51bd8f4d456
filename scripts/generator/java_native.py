"""What Java must know of the C library: its functions, constants and struct layouts, all read from breaker.h."""

import re
import textwrap
from collections.abc import Iterator

from .java import FOLDER
from .schema import PROTOCOL_WORDS, ROOT
from .text import File, camel, lines

HEADER = "bindings-c/breaker.h"
# The functions that Java calls, without their prefix. JNA links every one at the start, so leave out the rest.
FUNCTIONS = """
    error_message text_free timeout_message background_mute error_type_note
    options_create options_set options_set_number options_set_clock options_set_binding options_free options_visit
    clock_create clock_advance clock_read clock_free
    create configure state_read snapshot_read summary_read events_hear free
    lane_locate lane_time task_create task_drive task_free
    registry_create registry_load registry_get registry_configure registry_reload registry_clear registry_hear
    registry_create_with_environment
    registry_visit_breakers registry_visit_bulkheads registry_prometheus registry_ready registry_close registry_free
    log_guard_create log_guard_check log_guard_visit log_guard_free
    http_is_failure http_may_retry http_retry_after http_breaker_name grpc_outcome grpc_may_retry grpc_retry_after
""".split()  # noqa: SIM905
STRUCTS = "permit text instruction input output binding notice snapshot option member bulkhead log_entry".split()  # noqa: SIM905
# These live in native memory, so Java passes their addresses and copies nothing.
BY_ADDRESS = ("breaker_input_t", "breaker_output_t")
# The size and the Java type of each, on a 64-bit platform.
SCALARS = {
    "void": (0, "void"),
    "bool": (1, "byte"),
    "int32_t": (4, "int"),
    "uint32_t": (4, "int"),
    "int64_t": (8, "long"),
    "uint64_t": (8, "long"),
    "size_t": (8, "long"),
    "double": (8, "double"),
}
POINTER = (8, "long")


class Header:
    """The declarations of the header, in the few forms that cbindgen writes."""

    def __init__(self) -> None:
        text = re.sub(r"//.*", "", (ROOT / HEADER).read_text(encoding="utf-8"))
        self.constants = dict(re.findall(r"#define BREAKER_(\w+) +(-?[\d.]+)", text))
        self.aliases = {name: base for base, name in re.findall(r"typedef (\w+) (\w+);", text)}
        self.opaque = set(re.findall(r"typedef struct \w+ (\w+);", text))
        self.structs = {name: body for body, name in re.findall(r"typedef struct \{(.*?)\} (\w+);", text, re.DOTALL)}
        functions = re.findall(r"^(?!typedef)(\w[\w *]*?)breaker_(\w+)\((.*?)\);", text, re.DOTALL | re.MULTILINE)
        self.functions = {name: (result, parameters) for result, name, parameters in functions}

    def scalar(self, kind: str) -> tuple[int, str]:
        return POINTER if "*" in kind or kind.endswith("_fn") else SCALARS[self.aliases.get(kind, kind)]

    def layout(self, struct: str) -> tuple[dict[str, int], int, int]:
        """The offset of each field, and the struct's size and alignment."""
        offsets, end, alignment = {}, 0, 1
        for kind, name, count in map(declaration, self.structs[struct].split(";")[:-1]):
            size, aligned = self.layout(kind)[1:] if kind in self.structs else (self.scalar(kind)[0],) * 2
            offsets[name] = end + -end % aligned
            end, alignment = offsets[name] + size * count, max(alignment, aligned)
        return offsets, end + -end % alignment, alignment

    def parameter(self, text: str) -> str:
        kind, name, _ = declaration(text)
        pointee = kind.removesuffix("*")
        copied = pointee != kind and pointee not in (*self.opaque, *BY_ADDRESS, "void", "char")
        is_text = pointee == "char" and "const" in text
        return f"{'byte[]' if is_text else 'long[]' if copied else self.scalar(kind)[1]} {camel(name)}"

    def method(self, name: str, modifiers: str) -> str:
        result, parameters = self.functions[name]
        listed = [] if parameters == "void" else [self.parameter(text) for text in parameters.split(",")]
        start = f"{modifiers}{self.scalar(bare(result))[1]} breaker_{name}("
        # A no-break space keeps each type beside its name.
        whole = start + ", ".join(item.replace(" ", "\xa0") for item in listed) + ");"
        return textwrap.fill(whole, 116, subsequent_indent=" " * 8).replace("\xa0", " ")


def bare(kind: str) -> str:
    return re.sub(r"\bconst\b|\s", "", kind)


def declaration(text: str) -> tuple[str, str, int]:
    """The type with no const or spaces, the name, and how many there are."""
    if not (parts := re.fullmatch(r"(.*\W)(\w+)(?:\[(\d+)\])?", text.strip(), re.DOTALL)):
        raise ValueError(f"{HEADER}: cannot read the declaration {text!r}")
    return bare(parts[1]), parts[2], int(parts[3] or 1)


def files() -> Iterator[File]:
    header = Header()
    for name, text in [
        ("Abi", abi(header)),
        ("JnaFunctions", jna(header)),
        ("Header", constants(header)),
        ("Layout", layouts(header)),
    ]:
        yield File(f"{FOLDER}/{name}.java", HEADER, f"package libbreaker;\n\n{text}\n")


def abi(header: Header) -> str:
    return f"""\
/**
 * The functions of breaker.h that Java uses.
 *
 * <p>A pointer is a {{@code long}}, a text is a {{@code byte[]}} with its NUL, and a struct or an out parameter is a
 * {{@code long[]}} that is copied in and out.
 */
interface Abi {{
{lines((header.method(name, "") for name in FUNCTIONS), 4)}
}}"""


def jna(header: Header) -> str:
    return f"""\
/** The same functions, as JNA's direct mapping needs them. */
class JnaFunctions implements Abi {{
{lines((header.method(name, "public native ") for name in FUNCTIONS), 4)}
}}"""


def constants(header: Header) -> str:
    def constant(name: str, value: str) -> str:
        return f"static final {'double' if '.' in value else 'int'} {name} = {value};"

    # Events are read by their positions in the schema, and never as bits.
    wanted = {name: value for name, value in header.constants.items() if not re.match("(AT_)?EVENT_|VERSION", name)}
    return f"""\
/** The constants of breaker.h, without their prefix. */
final class Header {{
{lines((constant(name, value) for name, value in wanted.items()), 4)}

    /** A bit for every method of a monitor. */
    static final int MONITOR_METHOD_BITS = {2 ** len(PROTOCOL_WORDS["MonitorMethod"].members) - 1};

    private Header() {{}}
}}"""


def layouts(header: Header) -> str:
    def struct(name: str) -> str:
        offsets, size, _ = header.layout(f"breaker_{name}_t")
        values = {f"size_of_{name}": size} | {f"{name}_{field}": offset for field, offset in offsets.items()}
        return lines(f"static final int {key.upper()} = {value};" for key, value in values.items())

    return f"""\
/** The size of each struct of breaker.h that Java uses, and the offsets of its fields, on a 64-bit platform. */
final class Layout {{
{lines(map(struct, STRUCTS), 4, gap=True)}

    private Layout() {{}}
}}"""
