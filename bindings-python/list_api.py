"""Prints the public API, for comparison with api.txt."""

import importlib
import inspect
import pkgutil
import re

import libbreaker

PUBLIC = [module.name for module in pkgutil.iter_modules(libbreaker.__path__) if not module.name.startswith("_")]
MODULES = ["", *(f".{name}" for name in sorted(PUBLIC))]


def signature(function) -> str:
    whole = inspect.signature(function)
    parameters = [parameter.replace(annotation=parameter.empty) for parameter in whole.parameters.values()]
    return re.sub("<.*?>|Ellipsis", "...", str(inspect.Signature(parameters)))


def members(cls: type) -> dict[str, object]:
    """What this package defines on the class, whether as a value or as an annotation alone."""
    found = {}
    for base in reversed(cls.__mro__):
        if base.__module__.startswith("libbreaker"):
            found |= {name: None for name in inspect.get_annotations(base) if not name.startswith("_")}
            found |= {name: getattr(cls, name) for name in vars(base) if not name.startswith("_")}
            found |= {name: getattr(cls, name) for name in ("__call__", "__enter__") if name in vars(base)}
    return found


for suffix in MODULES:
    module = importlib.import_module(f"libbreaker{suffix}")
    for name in module.__all__:
        path, value = f"{module.__name__}.{name}", getattr(module, name)
        if not isinstance(value, type):
            print(path + (signature(value) if callable(value) else ""))
            continue
        try:
            print(path + signature(value))
        except ValueError:
            print(path)
        if issubclass(value, Exception):
            print(f"{path}: {', '.join(base.__name__ for base in value.__bases__)}")
        for member, item in sorted(members(value).items()):
            print(f"{path}.{member}{signature(item) if callable(item) else ''}")
