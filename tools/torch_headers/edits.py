"""The changes to torch's own headers. Each must match, so that a new pin cannot lose one."""

import re

# The header, a pattern, and what replaces it.
Edit = tuple[str, str, str]


def _appending(header: str, own: str) -> Edit:
    return header, r"\Z", f"\n#include <{own}>\n"


_FOR_CXX17: list[Edit] = [
    (
        "ATen/core/TensorBase.h",
        r">\s+requires (std::is_same_v<.*>)",
        r", std::enable_if_t<\1, int> = 0>",
    ),
    ("c10/core/DispatchKeySet.h", r"std::bit_width\((\w+)\)", r"64 - __builtin_clzg(\1, 64)"),
    ("c10/util/safe_numerics.h", r"std::bit_width\((.*)\);", r"64 - __builtin_clzg(\1, 64);"),
    ("c10/util/safe_numerics.h", r"std::countl_zero\((\w)\)", r"__builtin_clzg(\1, int{bits})"),
    ("ATen/native/cuda/GridSampler.cuh", "std::type_identity_t", "std::common_type_t"),
    ("c10/util/TypeIndex.h", r"static_assert\(\w+\.ends_with.*", ""),
    ("c10/util/intrusive_ptr.h", r"std::strong_ordering operator<=>", "bool operator<"),
    ("c10/util/intrusive_ptr.h", r" <=> ", " < "),
    _appending("c10/util/intrusive_ptr.h", "ds_jit/extension/torch/pointer_comparisons.h"),
]

# Several TensorImpls of ds_jit's may refer to one of torch's.
_FOR_OUR_TENSORS: list[Edit] = [
    ("ATen/core/TensorBase.h", r"impl_ == (other\.impl_)", r"impl_->is_same(*\1)"),
    (
        "ATen/core/TensorBase.h",
        r"(\w*use_count|is_uniquely_owned)(\(\) const noexcept) \{[^}]*\}",
        r"\1\2 = delete;",
    ),
    ("ATen/core/TensorBody.h", r"dispatchKeyToBackend\(.*\),", "impl_->backend(),"),
    ("ATen/TensorIndexing.h", r"(bool is_batched =)[^;]*", r"\1 false"),
    _appending("ATen/core/Tensor.h", "ds_jit/extension/torch/tensor_templates.h"),
]

# Around a new tensor these guards change nothing, and each would be a call into Python.
_GUARD = r"at::(AutoDispatchBelow\w+|tracer::impl::NoTracerDispatchMode) \w+;"
_FACTORIES = "torch/csrc/autograd/generated/variable_factories.h"
_FOR_SPEED: list[Edit] = [
    ("ATen/TensorIndexing.h", _GUARD, ""),
    (_FACTORIES, _GUARD, ""),
    ("torch/detail/TensorDataContainer.h", _GUARD, ""),
    (_FACTORIES, "autograd::make_variable", "autograd::impl::with_requires_grad"),
]

_SHAPE = "IntArrayRef(reinterpret_cast<const int64_t*>(shape.data()), shape.size())"
_UNGUARDED = [
    "ATen/CollapseDims.h",
    "ATen/core/CheckMemoryFormat.h",
    "ATen/cuda/ApplyGridUtils.cuh",
]
_OTHERS: list[Edit] = [
    ("ATen/core/TensorBase.h", r"\A", "#include <ds_jit/extension/standard.h>\n"),
    *((name, r"\A", "#pragma once\n") for name in _UNGUARDED),
    # It declares glibc's function, which differs from musl's.
    ("torch/headeronly/macros/Macros.h", r"void\s+__assert_fail\([^)]*\) noexcept[^;]*;", ""),
    ("torch/headeronly/macros/Macros.h", r"\A", "#include <assert.h>\n"),
    # The stable interface is in the support library, whatever release a source is meant for.
    (
        "torch/csrc/stable/macros.h",
        r"torch::stable::detail::lookup_stable_symbol\(#(\w+)\)",
        r"(void*)&\1",
    ),
    # It would print the message that it also throws.
    ("torch/csrc/stable/macros.h", r"(?s)if \(error_msg\) \{.*?\}", ""),
    _appending("torch/csrc/stable/c/shim.h", "ds_jit/extension/torch/stable_errors.h"),
    ("c10/util/StringUtil.h", r"C10_API .*wchar_t.*|C10_API .*wstring.*", ""),
    # Only torch's own code uses at::symint's operators, so they are not generated.
    (
        "ATen/ExpandUtils.h",
        r"at::symint::view_copy<T>\(tensor, shape\)",
        f"at::view_copy(tensor, {_SHAPE})",
    ),
    ("ATen/ExpandUtils.h", r"at::symint::view<T>\(tensor, shape\)", f"tensor.view({_SHAPE})"),
    # Nothing else defines what libtorch does, so the header must.
    ("torch/enum.h", r"TORCH_API extern (const enumtype)", r"inline \1"),
    ("torch/enum.h", r"(k##name\(\) \{\})", r"constexpr \1"),
    (
        "ATen/TensorIndexing.h",
        r"TORCH_API extern const (EllipsisIndexType Ellipsis)",
        r"inline constexpr \1",
    ),
    (
        "c10/cuda/CUDAEvent.h",
        r"(?s)const c10::impl::PyInterpreter\* interp.*?\}",
        "",
    ),  # Its tracing.
    _appending("c10/cuda/CUDAStream.h", "ds_jit/extension/torch/cuda_streams.h"),
]

EDITS = _FOR_CXX17 + _FOR_OUR_TENSORS + _FOR_SPEED + _OTHERS

# A constructor of torch::nn's options that only keeps each argument in the member of its name.
_CONSTRUCTOR = re.compile(r"^(  (?:/\* implicit \*/ )?\w+Options\((.+)\));", re.MULTILINE)


def _with_body(constructor: re.Match[str]) -> str:
    names = re.findall(r"(\w+)(?: = [^,]+)?(?:,|$)", constructor[2])
    return f"{constructor[1]} : {', '.join(f'{name}_(std::move({name}))' for name in names)} {{}}"


def applied(header: str, text: str) -> str:
    for name, pattern, replacement in EDITS:
        if name == header:
            text, count = re.subn(pattern, replacement, text)
            if count == 0:
                raise ValueError(f"{header} no longer has {pattern}")
    if header.startswith("torch/nn/options/"):
        text = _CONSTRUCTOR.sub(_with_body, text)
    return text
