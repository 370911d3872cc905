"""Makes the source files of `load_inline` from its pieces of text."""

import json
import re
from collections.abc import Mapping, Sequence

from ds_jit.cpp_extension._sources import SourceFile

_CXX_HEADERS = ["torch/extension.h"]
_CUDA_HEADERS = ["torch/types.h", "cuda.h", "cuda_runtime.h"]

Texts = str | Sequence[str] | None


def source_files(
    cxx: Texts, cuda: Texts, functions: Texts | Mapping[str, str], with_headers: bool
) -> list[SourceFile]:
    def text_of(pieces: Texts, headers: list[str]) -> str:
        includes = "".join(f"#include <{header}>\n" for header in headers if with_headers)
        return includes + "#line 1\n" + "\n".join(_listed(pieces))

    module = "" if functions is None else _module_with(functions)
    files = [SourceFile("main.cpp", text_of(cxx, _CXX_HEADERS) + module)]
    return [*files, SourceFile("cuda.cu", text_of(cuda, _CUDA_HEADERS))] if cuda else files


def _listed(texts: Texts) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts or [])


def _module_with(functions: Texts | Mapping[str, str]) -> str:
    docs = functions if isinstance(functions, Mapping) else {f: f for f in _listed(functions)}
    lines = ["", "PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {"]
    for name, doc in docs.items():
        if not re.fullmatch(r"\w+(::\w+)*", name):
            raise ValueError(f"functions: {name!r} is not the name of a C++ function")
        lines.append(f'm.def("{name}", {name}, {json.dumps(doc, ensure_ascii=False)});')
    return "\n".join([*lines, "}"])
