"""Finds a kernel's declaration in a program's text, before any compiler has seen it."""

import re

from ds_jit._program.source_text import SPLICE, code_of

_KERNEL_MARK = re.compile(r"\b(?:__global__|DS_JIT_KERNEL)\b")


def head_of_declaration(texts: list[str], name: str) -> str:
    """Returns the text before the kernel's name in its declaration.

    It is only a hint as to whether the kernel is a template, and whether it is portable. If a macro
    declares the kernel, the result is the first `__global__` or `DS_JIT_KERNEL` in the text.
    """
    code = ";".join(
        code_of(text) for text in texts if _KERNEL_MARK.search(re.sub(SPLICE, "", text))
    )
    bare_name = re.escape(name.partition("<")[0].rpartition(":")[2])
    call = re.compile(rf"\b{bare_name}\s*\(")
    for statement in re.split(r"[;{}]", code):
        if (mark := _KERNEL_MARK.search(statement)) and (use := call.search(statement, mark.end())):
            return statement[: use.start()]
    return mark[0] if (mark := _KERNEL_MARK.search(code)) else ""
