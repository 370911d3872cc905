"""Writes every function and method of ATen, with the signatures that torchgen gives them.

Each body passes the addresses of its arguments to one ds_jit::extension::Operator.
"""

import json
import tempfile
from zipfile import ZipFile

from torchgen.api.translate import translate
from torchgen.api.types import CppSignature, CppSignatureGroup, DispatcherSignature
from torchgen.context import native_function_manager
from torchgen.gen import parse_native_yaml
from torchgen.model import NativeFunction, Variant

PACKAGED = "torchgen/packaged/ATen"
TABLE = "ds_jit/extension/torch/operators.h"

# The letters of extension/guest/src/torch/operator_types.h. An optional has the small letter.
LETTERS = {
    "at::Tensor": "T",
    "at::TensorList": "L",
    "::std::vector<at::Tensor>": "V",
    "at::ITensorListRef": "R",
    "c10::List<::std::optional<at::Tensor>>": "X",
    "at::Scalar": "S",
    "at::ArrayRef<at::Scalar>": "C",
    "bool": "B",
    "c10::SymBool": "K",
    "::std::array<bool,2>": "2",
    "::std::array<bool,3>": "3",
    "::std::array<bool,4>": "4",
    "int64_t": "I",
    "at::IntArrayRef": "A",
    "at::OptionalIntArrayRef": "a",
    "c10::SymInt": "Y",
    "c10::SymIntArrayRef": "Z",
    "at::OptionalSymIntArrayRef": "z",
    "double": "F",
    "at::ArrayRef<double>": "E",
    "::std::string_view": "W",
    "at::ScalarType": "P",
    "at::Layout": "U",
    "at::MemoryFormat": "M",
    "at::Device": "D",
    "at::DeviceIndex": "N",
    "at::QScheme": "Q",
    "at::Generator": "G",
    "at::Storage": "O",
    "at::Stream": "H",
}


def _letter(cpp_type: str) -> str:
    plain = cpp_type.removeprefix("const ").removesuffix(" &")
    inner = plain.removeprefix("::std::optional<")
    return LETTERS[plain] if inner == plain else LETTERS[inner.removesuffix(">")].lower()


def _returned_arguments(function: NativeFunction) -> list[str]:
    """Empty unless it returns references."""
    returns = DispatcherSignature.from_schema(function.func).returns_type().cpp_type()
    return function.func.aliased_return_names() if "&" in returns else []


def _definition(function: NativeFunction) -> str:
    schema = function.func
    signature = DispatcherSignature.from_schema(schema)
    parameters = " ".join(
        each.name if each.default is None else f"{each.name}={each.default}"
        for each in schema.schema_order_arguments()
    )
    types = "".join(_letter(each.type) for each in signature.arguments())
    returns = signature.returns_type().cpp_type()
    if returns.startswith("::std::tuple<"):
        returns = returns.removeprefix("::std::tuple<").removesuffix(">")
    results = "".join(
        "&" if each.endswith("&") else _letter(each)
        for each in returns.split(",")
        if each != "void"
    )
    writes = str(any(each.is_write for each in schema.schema_order_arguments())).lower()
    return (
        f"inline Operator aten_{schema.name.unambiguous_name()}"
        f'{{"{schema.name}", {json.dumps(parameters)}, "{types}", "{results}", {writes}}};'
    )


def _body(function: NativeFunction, signature: CppSignature) -> str:
    wanted = DispatcherSignature.from_schema(function.func, symint=signature.symint).arguments()
    given = translate(signature.arguments(), wanted, method=signature.method)
    lines, addresses = [], []
    for parameter, argument in zip(wanted, given, strict=True):
        if "*this" in argument.expr:
            addresses.append("this")
        elif argument.expr.isidentifier():
            addresses.append(f"&{argument.expr}")
        else:  # A part of a TensorOptions.
            lines.append(f"const {parameter.type} {parameter.name}_ = {argument.expr};")
            addresses.append(f"&{parameter.name}_")

    operator = f"::ds_jit::extension::aten_{function.func.name.unambiguous_name()}"
    arguments = f"{{{', '.join(addresses)}}}"
    result = signature.defn(name="@").partition(" @")[0]
    if returned := _returned_arguments(function):
        if signature.method:
            returned = ["const_cast<Tensor&>(*this)" if n == "self" else n for n in returned]
        value = returned[0] if len(returned) == 1 else f"{{{', '.join(returned)}}}"
        lines.append(f"{operator}.run({arguments}); return {value};")
    elif result == "void":
        lines.append(f"{operator}.run({arguments});")
    else:
        lines.append(f"return {operator}.call<{result}>({arguments});")
    return f"{{ {' '.join(lines)} }}"


def _signatures(function: NativeFunction, variant: Variant) -> list[CppSignature]:
    if variant not in function.variants:
        return []
    group = CppSignatureGroup.from_native_function(
        function, method=variant == Variant.method, fallback_binding=function.manual_cpp_binding
    )
    return list(group.signatures())


def _native_functions(archive: ZipFile) -> list[NativeFunction]:
    with tempfile.TemporaryDirectory() as folder:
        files = (f"{PACKAGED}/native/{name}.yaml" for name in ("native_functions", "tags"))
        parsed = parse_native_yaml(*(archive.extract(file, folder) for file in files))
    return list(parsed.native_functions)


def _filled(archive: ZipFile, template: str, **parts: list[str]) -> str:
    text = archive.read(f"{PACKAGED}/templates/{template}").decode()
    for name, lines in {"generated_comment": ["Generated by ds_jit's build."], **parts}.items():
        text = text.replace(f"//${{{name}}}", "").replace(f"${{{name}}}", "\n".join(lines))
    return text


def headers(archive: ZipFile) -> dict[str, str]:
    operators, functions, declarations, methods = [], [], [], []
    for function in _native_functions(archive):
        with native_function_manager(function):
            operators.append(_definition(function))
            for each in _signatures(function, Variant.function):
                functions.append(f"inline {each.decl()} {_body(function, each)}")
            for each in _signatures(function, Variant.method):
                declarations.append(f"{each.decl()} const;")
                methods.append(
                    f"inline {each.defn(prefix='Tensor::')} const {_body(function, each)}"
                )

    opening = ["#pragma once", "#include <ds_jit/extension/torch/operator.h>"]
    return {
        TABLE: "\n".join([*opening, "namespace ds_jit::extension {", *operators, "}", ""]),
        "ATen/core/TensorBody.h": _filled(
            archive,
            "TensorBody.h",
            tensor_method_declarations=declarations,
            tensor_method_definitions=methods,
        ).replace("<ATen/MethodOperators.h>", f"<{TABLE}>"),
        "ATen/Functions.h": _filled(
            archive, "Functions.h", Functions_includes=[], Functions_declarations=functions
        ),
    }
