"""Reads each kind of API listing as promises: lines that hold one fact each, led by its owner.

A declaration with members gives a promise for each, so one that only gains members keeps all that it had.
Files, order and the names of Rust's and C's parameters are left out, since no user can depend on them.
"""

import re
from collections.abc import Iterator

TOKEN = re.compile(r'"[^"]*"|[-=]>|.', re.DOTALL)
DEPTH = dict.fromkeys("([{<", 1) | dict.fromkeys(")]}>", -1)


def split(text: str, separators: str) -> list[str]:
    """The parts between those separators that stand outside all brackets."""
    parts, depth = [""], 0
    for token in TOKEN.findall(text):
        depth += DEPTH.get(token, 0)
        if depth == 0 and token in list(separators):
            parts.append("")
        else:
            parts[-1] += token
    return [" ".join(part.split()) for part in parts if part.strip()]


def hollow(text: str) -> tuple[str, list[str]]:
    """The text with its outermost braces emptied, and what each pair held."""
    head, depth = "", 0
    bodies: list[str] = []
    for letter in text:
        depth -= letter == "}"
        if depth:
            bodies[-1] += letter
        else:
            head += letter
            bodies += [""] * (letter == "{")
        depth += letter == "{"
    return head, bodies


def sections(listing: str) -> Iterator[tuple[str, list[str]]]:
    """Each line that is not indented, with the indented lines under it."""
    for title, body in re.findall(r"^(\S.*)\n((?: .*\n)*)", listing, re.MULTILINE):
        yield title, [line.strip() for line in body.splitlines()]


def rust(listing: str) -> Iterator[str]:
    promises = [promise for page, lines in sections(listing) for promise in rust_page(page, lines)]
    yield from promises
    # An item that is re-exported under its old name keeps the promises made under that name.
    for new, old in re.findall(r"pub use (?:\w+::)*(\w+) as (\w+);", listing):
        yield from (re.sub(rf"\b{new}\b", old, promise) for promise in promises)


def rust_page(page: str, lines: list[str]) -> Iterator[str]:
    def members(owner: str, declaration: str) -> Iterator[str]:
        head, bodies = hollow(declaration)
        yield f"{owner}: {head.removesuffix(' {}')}"
        for body in bodies:
            inner = owner if head.startswith(("pub ", "#[")) else f"{owner}: {head.removesuffix(' {}')}"
            for member in split(body.replace("{ ... }", "{ ... };"), ";" if "pub trait " in head else ","):
                yield from members(inner, member)

    owner = page
    for line in lines:
        line = re.sub(r"\(/\* private fields \*/\);|/\*.*?\*/|// (Required|Provided) \w+", "", line)
        line = re.sub(r"(?<=\() |, (?=\))", "", line)
        if re.search(r"\bfn \w", line):
            line = re.sub(r"(?<=\()[a-z_]\w*: |(?<=, )[a-z_]\w*: ", "", line)
        if line.startswith("impl"):
            owner = f"{page}: {line}"
            # That a type is not Send is no promise.
            yield from [owner] * (" !" not in line)
        elif owner == page:
            yield from members(page, line.strip())
        else:
            # Rustdoc spells out Self for an item that comes from another crate.
            own_type = page.rpartition(".")[2]
            yield f"{owner}: " + re.sub(rf"\b{own_type}\b(?!<)", "Self", line)


def typescript(listing: str) -> Iterator[str]:
    for file, text in re.findall(r"^// (\S+)\n((?:(?!// ).*\n)*)", listing, re.MULTILINE):
        for statement in split(re.sub(r"^}$", "};", text, flags=re.MULTILINE), ";"):
            if not (names := re.match(r"export (type )?\{(.*?)\}", statement)):
                yield from typescript_member("", re.sub("^(export )?(declare )?", "", statement))
            elif file == "index.d.ts":
                for name in split(names[2], ","):
                    yield f"exports the type {name.split()[-1]}"
                    if not names[1] and not name.startswith("type "):
                        yield f"exports the value {name.split()[-1]}"


def typescript_member(owner: str, statement: str) -> Iterator[str]:
    head, bodies = hollow(statement)
    is_alias, is_property = head.startswith("type "), re.match(r"(readonly )?\w+\??:", head)
    if is_alias or is_property:
        name, kind = split(head, "=") if is_alias else head.split(": ", 1)
        yield from (f"{owner}{name}: {part}" for part in split(kind, "|&"))
        yield f"{owner}{name}: is {'a' if len(split(kind, '|')) > 1 else 'no'} union"
    elif head.startswith(("class ", "interface ")):
        name, *parents = split(re.sub(" (?=extends |implements )", "\n", head.removesuffix(" {}")), "\n")
        yield name
        for relation, _, listed in (parent.partition(" ") for parent in parents):
            yield from (f"{name}: {relation} {parent}" for parent in split(listed, ","))
    elif head != "#private":
        yield owner + head
    name = re.split(r"[<(?:]| [={]| extends| implements", head)[0]
    for at, body in enumerate(bodies):
        for member in split(body, ";"):
            yield from typescript_member(f"{owner}{name}{f' #{at + 1}' * (at > 0)}: ", member)


def python(listing: str) -> Iterator[str]:
    for path, parameters, bases in re.findall(r"^([\w.]+)(?:\((.*)\)|: (.*))?$", listing, re.MULTILINE):
        yield path
        yield from (f"{path}: extends {base}" for base in split(bases, ","))
        listed, by_position = split(parameters, ","), True
        for at, parameter in enumerate(listed):
            by_position &= not parameter.startswith("*")
            if parameter != "*":
                yield f"{path}: takes {parameter}" + f" at {at}" * by_position
        # A class of values may gain fields, but a function may not need more than it did.
        if not path.rpartition(".")[2][0].isupper():
            yield f"{path}: needs {sum(parameter.isidentifier() for parameter in listed)} arguments"


def c(header: str) -> Iterator[str]:
    header = re.sub(r"//.*|/\*.*?\*/", "", header)
    # These must stay, but not their values.
    header = re.sub(r"(#define BREAKER_VERSION\w*) .*", r"\1", header)
    yield from (" ".join(line.split()) for line in re.findall(r"^#define .*", header, re.MULTILINE))
    for statement in split(re.sub(r"(?ms)^#ifdef __cplusplus.*?^#endif|^#[^\n]*", "", header), ";"):
        head, bodies = hollow(statement)
        yield re.sub(r"(?<=[\w*]) ?(?<=[ *])\w+(?=,|\)$)", "", head)
        for fields in (split(body, ";") for body in bodies):
            name = head.split()[-1]
            yield from (f"{name}: field {at} is {field}" for at, field in enumerate(fields))
            # Only by its size can a caller or the library tell how long the other takes a struct to be.
            if fields[0] != "size_t size":
                yield f"{name}: has {len(fields)} fields"


def java(listing: str) -> Iterator[str]:
    types = [(split(title.removesuffix("{"), " "), lines) for title, lines in sections(listing) if title != "}"]
    named_at = [next(at for at, word in enumerate(words) if word in ("class", "interface")) + 1 for words, _ in types]
    names = [words[at].partition("<")[0] for (words, _), at in zip(types, named_at, strict=True)]
    for (words, lines), at, name in zip(types, named_at, names, strict=True):
        # No user can name a type that is nested in one that is not public.
        if name.partition("$")[0] in names:
            yield " ".join(words[: at + 1])
            yield from (f"{name}: is a {parent}" for word in words[at + 2 :: 2] for parent in split(word, ","))
            yield from (f"{name}: {line}" for line in lines)


def cfml(listing: str) -> Iterator[str]:
    for component, functions in sections(listing):
        yield component
        yield from (f"{component}: {function}" for function in functions)
