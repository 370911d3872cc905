"""Finds the mistakes in a name for `set_symbol` that show in the source."""

import re

from ds_jit._program.source_text import code_of

_MARK = re.compile("__(?:constant|device|managed)__")


def check_variable_name(name: str, texts: list[str]) -> None:
    if not re.fullmatch(r"\w+(::\w+)*", name):
        raise ValueError(f"{name!r} is not a variable's name such as 'table' or 'ns::table'")
    bare_name = name.rpartition(":")[2]
    if not any(bare_name in text for text in texts):
        raise ValueError(f"the program never mentions {name}; check its spelling")
    if not any(_MARK.search(text) for text in texts):
        raise ValueError(
            f"the program declares no __constant__ or __device__ variable; mark {name} as one"
        )

    # The driver would let it be written, but the compiler has already used its initial value.
    const = r"\bconst(?:expr)?\b[\w\s:<>]*"
    mark = r"\b__(?:constant|device)__\b[\w\s:<>]*"
    declared_const = re.compile(rf"(?:{const}{mark}|{mark}{const})\b{bare_name}\s*[\[={{]")
    if any(declared_const.search(code_of(text)) for text in texts):
        raise ValueError(f"{name} is const, so kernels would not see a change; remove the const")
