"""Writes what the package takes from the headers, into the folder that is its argument.

_native.c is the cffi module. _declared.py has an enumeration for each in C, a dataclass for each
struct that tare fills in, and a TypedDict of keyword arguments for each struct of options.
"""

import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path

import cffi

HERE = Path(__file__).parent
HEADERS = ["base", "tare", "models", "chat", "embed", "speech"]
CALLBACKS = """
extern "Python" void on_log(void *, tare_log_level, const char *);
extern "Python" int32_t on_progress(void *, uint64_t, uint64_t);
extern "Python" int32_t on_filter(void *, const tare_token *, uint32_t, float *, uint32_t);
"""
PREAMBLE = '''"""Written from tare's headers, which say what each name means."""
from __future__ import annotations
import collections.abc, enum, os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypedDict
from ._native import ffi
if TYPE_CHECKING:
    from .graph import Tensor

def text(data: Any, count: int = -1) -> str:
    if not data:
        return ""
    raw: bytes = ffi.string(data) if count < 0 else ffi.unpack(data, count)
    return raw.decode(errors="surrogateescape")
'''
NUMBERS = {"float": "float", "double": "float"} | dict.fromkeys(
    ["int32_t", "uint32_t", "int64_t", "uint64_t", "tare_token", "tare_dim"], "int"
)
OPTION_TYPES = {
    "char *": "str | os.PathLike[str]",
    "char * *": "collections.abc.Sequence[str]",
    "tare_token *": "collections.abc.Sequence[int]",
    "tare_pin *": "collections.abc.Mapping[str, str]",
    "tare_budget *": "collections.abc.Mapping[str, int]",
    "tare_tensor": "Tensor",
}
TRUTH = re.compile(r"(is|ends)_|fits")


@dataclass
class Field:
    type: str  # without const, and with a space before each star
    is_array: bool


def declarations(path: Path) -> str:
    """A header without its comments and what is for the preprocessor, but for tare's numbers."""
    source = re.sub(r"/\*.*?\*/", "", path.read_text(), flags=re.DOTALL)
    source = re.sub(r"#ifdef __cplusplus.*?#endif", "", source, flags=re.DOTALL)
    source = re.sub(r"#define (TARE_\w+) \(?(-?\d+)\)? *$", r"@\1 \2", source, flags=re.MULTILINE)
    source = re.sub(r"^#.*|TARE_API", "", source, flags=re.MULTILINE)
    return source.replace("@", "#define ")


def class_name(c_name: str) -> str:
    return c_name.removeprefix("tare_").title().replace("_", "")


def members(body: str) -> dict[str, int]:
    return {name: int(value) for name, value in re.findall(r"TARE_(\w+) = (\d+)", body)}


def fields_of(body: str) -> dict[str, Field]:
    found = re.findall(r"\s*([^;(]*?[ *])(\w+)(\[\w+\])?;", re.sub(r"\bconst\b", "", body))
    return {
        name: Field(" ".join(type_.replace("*", " * ").split()), bool(size))
        for type_, name, size in found
        if name != "struct_size"
    }


def count_of(name: str, fields: dict[str, Field]) -> str | None:
    count = f"{name[:-1]}_count"
    return count if count in fields else None


def write_enumeration(name: str, values: dict[str, int]) -> str:
    prefix = os.path.commonprefix(list(values)).rpartition("_")[0] + "_"
    lines = [f"    {key.removeprefix(prefix)} = {value}\n" for key, value in values.items()]
    return f"class {class_name(name)}(enum.IntEnum):\n{''.join(lines)}"


def write_options(
    name: str, fields: dict[str, Field], flags: dict[str, int], enums: set[str]
) -> str:
    counts = {count_of(key, fields) for key in fields}
    types = NUMBERS | OPTION_TYPES | {key: f"{class_name(key)} | str" for key in enums}
    bits = {key.partition("_")[2].lower(): bit for key, bit in flags.items() if "flags" in fields}
    hints = dict.fromkeys(bits, "bool") | {
        key: types[field.type]
        for key, field in fields.items()
        if field.type in types and key != "flags" and key not in counts
    }
    kinds = {key: class_name(field.type) for key, field in fields.items() if field.type in enums}
    table = ", ".join(f"{key!r}: {bits.get(key) or kinds.get(key)}" for key in hints)
    lines = [f"    {key}: {hint}\n" for key, hint in hints.items()] or ["    pass\n"]
    return (
        f"class {class_name(name)}(TypedDict, total=False):\n{''.join(lines)}"
        f"KEYWORDS[{name!r}] = {{{table}}}\n"
    )


def reading(type_: str, value: str, enums: set[str], records: set[str]) -> tuple[str, str] | None:
    """The Python type of a C value, and the expression that reads it."""
    if type_ in enums:
        return class_name(type_), f"{class_name(type_)}({value})"
    if type_.removesuffix(" *") in records:
        record = class_name(type_.removesuffix(" *"))
        return record, f"{record}.read({value})"
    if type_ == "char *":
        return "str", f"text({value})"
    return (NUMBERS[type_], value) if type_ in NUMBERS else None


def write_record(name: str, fields: dict[str, Field], enums: set[str], records: set[str]) -> str:
    read: dict[str, tuple[str, str]] = {}
    for key, field in fields.items():
        count = count_of(key, fields) if field.type.endswith("*") else None
        if key == "samples":  # these become an array
            continue
        if field.is_array or count:
            item = reading(field.type.removesuffix(" *"), "item", enums, records)
            items = f"c.{key}[0 : c.{count}] if c.{count} else ()" if count else f"c.{key}"
            items = f"list(c.{key})[: c.rank]" if field.is_array and "rank" in fields else items
            if item:
                read[key] = f"tuple[{item[0]}, ...]", f"tuple([{item[1]} for item in ({items})])"
        elif field.type == "char *" and f"{key}_bytes" in fields:
            read[key] = "str", f"text(c.{key}, c.{key}_bytes)"
        elif TRUTH.match(key):
            read[key] = "bool", f"bool(c.{key})"
        elif single := reading(field.type, f"c.{key}", enums, records):
            read[key] = single
    for key in list(read):
        read.pop(count_of(key, fields) or "", None)
        if read.get(key, ("", ""))[0] == "str":
            read.pop(f"{key}_bytes", None)
    lines = [f"    {key}: {hint}\n" for key, (hint, _) in read.items()]
    values = ", ".join(value for _, value in read.values())
    return (
        f"@dataclass(slots=True)\nclass {class_name(name)}:\n{''.join(lines)}"
        f"    @staticmethod\n    def read(c: Any) -> {class_name(name)}:\n"
        f"        return {class_name(name)}({values})\n"
    )


def write_declared(source: str) -> str:
    parts = [PREAMBLE, "KEYWORDS: dict[str, dict[str, Any]] = {}\n"]
    enums: set[str] = set()
    records: set[str] = set()
    names: list[str] = []
    flags: dict[str, int] = {}  # an enumeration without a type is for the options after it
    pattern = r"(?:typedef int32_t (\w+);\s*)?enum \{(.*?)\}|typedef struct (\w+) \{(.*?)\}"
    for enum, values, struct, body in re.findall(pattern, source, flags=re.DOTALL):
        if enum:
            enums.add(enum)
            parts.append(write_enumeration(enum, members(values)))
        elif values:
            flags = members(values)
            continue
        elif struct.endswith("_options"):
            parts.append(write_options(struct, fields_of(body), flags, enums))
        elif struct != "tare_view" and re.search("struct_size|tare_role |probability", body):
            parts.append(write_record(struct, fields_of(body), enums, records))
            records.add(struct)
        else:
            continue
        names.append(class_name(enum or struct))
    return "\n".join([*parts, f"__all__ = {names!r}\n"])


def main(folder: Path) -> None:
    source = "".join(declarations(HERE / f"../../api/tare/{name}.h") for name in HEADERS)
    builder = cffi.FFI()
    extras = declarations(HERE / "interrupt.h") + CALLBACKS + "#define TARE_CONTEXT_MAX ...\n"
    builder.cdef(source + extras)
    includes = "".join(f"#include <tare/{name}.h>\n" for name in HEADERS)
    builder.set_source("tare._native", includes + '#include "interrupt.h"\n')
    builder.emit_c_code(str(folder / "_native.c"))
    (folder / "_declared.py").write_text(write_declared(source))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
