"""Lists what the C header, the C++ header and the Python package declare, a line for each thing."""

import ast
import inspect
import os
import re
import subprocess
from pathlib import Path

from clang.cindex import AccessSpecifier, Index, TranslationUnit
from clang.cindex import CursorKind as Kind

RECORDS = Kind.STRUCT_DECL, Kind.UNION_DECL, Kind.CLASS_DECL, Kind.CLASS_TEMPLATE
MEMBERS = (
    Kind.FUNCTION_DECL,
    Kind.FUNCTION_TEMPLATE,
    Kind.CXX_METHOD,
    Kind.CONSTRUCTOR,
    Kind.CONVERSION_FUNCTION,
    Kind.FIELD_DECL,
    Kind.VAR_DECL,
    Kind.TYPE_ALIAS_DECL,
)


def parse(header, standard, suffix):
    """The top-level declarations that come from files with `suffix` in the header's folder."""
    builtin = subprocess.check_output(["cc", "-print-file-name=include"], text=True).strip()
    unit = Index.create().parse(
        header,
        [f"-std={standard}", "-isystem", builtin, "-isystem", f"{os.environ['ITT_SOURCE']}/include"],
        options=TranslationUnit.PARSE_DETAILED_PROCESSING_RECORD,
    )
    assert not list(unit.diagnostics), list(unit.diagnostics)
    for cursor in unit.cursor.get_children():
        file = Path(str(cursor.location.file))
        if file.is_relative_to(header.parent) and file.suffix == suffix:
            yield cursor


def head(cursor):
    """A declaration as it is written, without its body or its initialisers."""
    bodies = [child for child in cursor.get_children() if child.kind == Kind.COMPOUND_STMT]
    end = bodies[0].extent.start if bodies else cursor.extent.end
    text = Path(cursor.location.file.name).read_bytes()[cursor.extent.start.offset : end.offset].decode()
    text = re.sub(r"TICKLINE_(API|PRIVATE_\w+)(\([\d, ]+\))?|__attribute__\(\(.*?\)\)\)", "", text)
    # libclang ends `= default` a letter early.
    return re.sub(r" = default?$", "", " ".join(text.split())).replace("( ", "(").split(" : ")[0]


def is_macro(cursor):
    return cursor.kind == Kind.MACRO_DEFINITION and not re.search(r"PRIVATE|_API$|_H(PP)?$", cursor.spelling)


def constants(enum):
    return [f"enum {enum.spelling}: {each.spelling} = {each.enum_value}" for each in enum.get_children()]


def of_c(header):
    for cursor in parse(header, "c99", ".h"):
        if is_macro(cursor):
            yield f"#define {head(cursor)}"
        elif cursor.kind == Kind.ENUM_DECL:
            yield from constants(cursor)
        elif cursor.kind in RECORDS and cursor.is_definition():
            kind, name = cursor.type, cursor.spelling
            yield f"{name}: {kind.get_size()} bytes, aligned to {kind.get_align()}"
            for field in kind.get_fields():
                yield f"{name}: at {kind.get_offset(field.spelling) // 8:2}, {head(field)}"
        elif cursor.kind == Kind.TYPEDEF_DECL:
            yield f"typedef {cursor.spelling} = {cursor.underlying_typedef_type.spelling}"
        elif cursor.kind == Kind.FUNCTION_DECL and "_private_" not in cursor.spelling:
            yield f"function {cursor.spelling}: {head(cursor)}"


def of_cpp(header):
    for cursor in parse(header, "c++17", ".hpp"):
        if is_macro(cursor):
            yield f"#define {head(cursor).partition(') ')[0]})"
        elif cursor.kind == Kind.NAMESPACE:
            yield from members(cursor, "tickline")


def members(parent, scope):
    for cursor in parent.get_children():
        # Public classes inherit `Owner`'s members.
        is_hidden = parent.spelling == "detail" and cursor.spelling != "Owner"
        if is_hidden or cursor.access_specifier in (AccessSpecifier.PRIVATE, AccessSpecifier.PROTECTED):
            continue
        if cursor.kind == Kind.NAMESPACE:
            yield from members(cursor, scope)
        elif cursor.kind in RECORDS:
            yield from members(cursor, f"{scope}::{cursor.spelling}")
        elif cursor.kind == Kind.CXX_BASE_SPECIFIER:
            yield f"{scope}: inherits {cursor.type.spelling}"
        elif cursor.kind == Kind.ENUM_DECL:
            yield from (f"{scope}: {line}" for line in constants(cursor))
        elif cursor.kind in MEMBERS and "detail::" not in (text := head(cursor)):
            yield f"{scope}: {text}"


def definitions(thing):
    """Where a function or class of the package is written: in its module, or in the native module's stubs."""
    import tickline

    package = Path(tickline.__file__).parent
    own = thing.__module__ or ""
    files = [package / f"{own.partition('.')[2]}.py", package / "_native.pyi", package / "_ranges.py"]
    for file in filter(Path.exists, files):
        body = ast.parse(file.read_text()).body
        if found := [node for node in body if getattr(node, "name", None) == thing.__name__]:
            return found
    raise LookupError(f"{thing} is not defined in {files}")


def signature(node):
    returned = f" -> {ast.unparse(node.returns)}" if node.returns else ""
    is_property = any(ast.unparse(each) == "property" for each in node.decorator_list)
    return f"{node.name}{'' if is_property else f'({ast.unparse(node.args)})'}{returned}"


def attributes(statements):
    for node in statements:
        if isinstance(node, ast.If):
            yield from attributes(node.body)
        elif isinstance(node, ast.FunctionDef):
            yield node.name, signature(node)
        elif isinstance(node, ast.AnnAssign):
            yield node.target.id, ast.unparse(node)


def of_python(module, made_only_by_us):
    """`made_only_by_us` names the classes whose constructors are not public."""
    for name in module.__all__:
        thing, path = getattr(module, name), f"{module.__name__}.{name}"
        if inspect.isclass(thing):
            ours = [kind for kind in thing.__mro__ if kind.__module__.startswith("tickline")]
            bases = [
                kind.__name__
                for kind in thing.__mro__[1:-1]
                if kind not in ours or kind.__name__ in module.__all__
            ]
            yield f"{path}: class({', '.join(bases)})"
            for kind in ours:
                for member, text in attributes(definitions(kind)[0].body):
                    is_private = re.fullmatch(r"_[^_].*|__(repr|reduce|post_init)__", member)
                    if not is_private and not (member == "__init__" and name in made_only_by_us):
                        yield f"{path}.{text}"
        elif callable(thing):
            yield from (f"{module.__name__}.{signature(node)}" for node in definitions(thing))
        else:
            yield f"{path}: {type(thing).__name__}"
