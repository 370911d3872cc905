"""Calls of ATen's overloads, generated from the installed torch's schemas, with seeded arguments.

One source makes each call in C++, so two builds of it can be compared, or one with torch.ops.
"""

import copy
import functools
import random
import re
import warnings
from pathlib import Path
from typing import NamedTuple

import torch
import torchgen
from torchgen.api.types import CppSignatureGroup
from torchgen.context import native_function_manager
from torchgen.gen import parse_native_yaml
from torchgen.model import Argument, NativeFunction, Variant

import ds_jit
from ds_jit.cpp_extension._torch import DTYPES

# These check too little of their arguments to survive random ones, or need another device.
UNCHECKED = re.compile(
    r"^_(?!foreach|_[a-z]+__)|backward|cudnn|miopen|mkldnn|mps|fbgemm|sparse|quantize|batch_norm|rnn|lstm"
    r"|gru|embedding|instance_norm|^set|unsafe|unpool|ctc|segment|^sym_|fractional|^thnn|^slow_|choose"
    r"|^resize|as_strided|slice_inverse|^native_|ldl_solve|fused|^range|replication_pad|from_file"
)
# These read memory that is not theirs or not set, so torch disagrees with itself. Each is given
# with the first tested release in which it does not.
SOUND_FROM = {"rrelu_with_noise": "2.6", "reflection_pad": "2.6", "lstsq": "2.16"}
FAULTY = [name for name, release in SOUND_FROM.items() if torch.__version__ < release]
UNINITIALISED = re.compile("empty")
TYPES_WITHOUT_SAMPLES = re.compile("Dimname|Storage|Stream|QScheme|DeviceIndex")

HEAD = """
#include <torch/extension.h>

#if TORCH_VERSION_MINOR < 2
using c10::nullopt, c10::optional, c10::string_view;
#else
using std::nullopt, std::optional, std::string_view;
#endif

// Converts the arguments, and keeps what a parameter only refers to.
struct Given {
  template <class T> T& get(int index) { return keep(convert(all[index], (T*)nullptr)); }
  template <class T> T convert(py::handle value, T*) { return value.cast<T>(); }
#if TORCH_VERSION_MINOR < 2  // It converts neither dtypes nor layouts.
  at::Layout convert(py::handle, at::Layout*) { return at::kStrided; }
  at::ScalarType convert(py::handle dtype, at::ScalarType*) {
    return torch::python::detail::py_object_to_dtype(py::reinterpret_borrow<py::object>(dtype));
  }
  template <class T> optional<T> convert(py::handle value, optional<T>*) {
    return value.is_none() ? nullopt : optional<T>(convert(value, (T*)nullptr));
  }
#endif
  template <class T> std::vector<T>& list(int index) { return get<std::vector<T>>(index); }
  template <class T> at::ArrayRef<T> array(int index) { return list<T>(index); }
  template <class T> optional<at::ArrayRef<T>> optional_array(int index) {
    return all[index].is_none() ? nullopt : optional<at::ArrayRef<T>>(array<T>(index));
  }
  optional<string_view> optional_text(int index) {
    if (all[index].is_none()) return nullopt;
    return string_view(get<std::string>(index));
  }
  at::Scalar scalar(py::handle number) {
    if (py::isinstance<py::bool_>(number)) return number.cast<bool>();
    if (py::isinstance<py::int_>(number)) return number.cast<int64_t>();
    return number.cast<double>();
  }
  optional<at::Scalar> optional_scalar(int index) {
    return all[index].is_none() ? nullopt : optional<at::Scalar>(scalar(all[index]));
  }
  at::ArrayRef<at::Scalar> scalars(int index) {
    std::vector<at::Scalar> numbers;
    for (py::handle each : py::list(all[index])) numbers.push_back(scalar(each));
    return keep(numbers);
  }
  c10::List<optional<at::Tensor>> indices(int index) {
    return c10::List<optional<at::Tensor>>(array<optional<at::Tensor>>(index));
  }
  at::TensorOptions options(int first) {
    return at::TensorOptions()
        .dtype(get<optional<at::ScalarType>>(first))
        .layout(get<optional<at::Layout>>(first + 1))
        .device(get<optional<at::Device>>(first + 2))
        .pinned_memory(get<optional<bool>>(first + 3));
  }
  template <class T> T& keep(T value) {
    kept.push_back(std::make_shared<T>(std::move(value)));
    return *static_cast<T*>(kept.back().get());
  }

  py::list all;
  std::vector<std::shared_ptr<void>> kept;
};

template <class T> py::object result(const T& value) { return py::cast(value); }
#if TORCH_VERSION_MINOR < 2
py::object result(at::ScalarType dtype) { return py::cast(at::empty({0}, dtype)).attr("dtype"); }
#endif
py::object result(const at::Scalar& value) {
  if (value.isBoolean()) return py::cast(value.toBool());
  return value.isIntegral(false) ? py::cast(value.toLong()) : py::cast(value.toDouble());
}

py::object call(int which, py::list arguments) {
  Given a{arguments};
  extern py::object (*const calls[])(Given&);
  return calls[which](a);
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("call", call); }
"""

# By the C++ type, less `const` and `&`. Any other is converted by pybind11.
READERS = {
    "at::TensorList": "a.array<at::Tensor>({})",
    "at::ITensorListRef": "at::ITensorListRef(a.array<at::Tensor>({}))",
    "at::IntArrayRef": "a.array<int64_t>({})",
    "at::OptionalIntArrayRef": "at::OptionalIntArrayRef(a.optional_array<int64_t>({}))",
    "optional<at::ArrayRef<double>>": "a.optional_array<double>({})",
    "string_view": "string_view(a.get<std::string>({}))",
    "optional<string_view>": "a.optional_text({})",
    "at::Scalar": "a.scalar(a.all[{}])",
    "optional<at::Scalar>": "a.optional_scalar({})",
    "at::ArrayRef<at::Scalar>": "a.scalars({})",
    "c10::List<optional<at::Tensor>>": "a.indices({})",
    "at::TensorOptions": "a.options({})",
}


class Call(NamedTuple):
    function: NativeFunction
    expression: str
    is_void: bool

    @property
    def name(self) -> str:
        return str(self.function.func.name)

    @property
    def parameters(self) -> list[Argument]:
        return list(self.function.func.schema_order_arguments())

    def through_torch_ops(self, arguments):
        packet, _, overload = self.name.partition(".")
        operator = getattr(getattr(torch.ops.aten, packet), overload or "default")
        count = len(self.function.func.arguments.flat_positional)
        named = {each.name: value for each, value in zip(self.parameters, arguments, strict=True)}
        result = operator(*arguments[:count], **dict(list(named.items())[count:]))
        is_dtype = [str(each.type) for each in self.function.func.returns] == ["ScalarType"]
        return DTYPES[result] if is_dtype and isinstance(result, int) else result


def _call_of(function: NativeFunction, variant: Variant) -> Call:
    is_method = variant == Variant.method
    signature = CppSignatureGroup.from_native_function(function, method=is_method).signature
    places = {each.name: at for at, each in enumerate(function.func.schema_order_arguments())}
    arguments = []
    for each in signature.arguments():
        plain = re.sub(r"^const | &$|(?<![\w>])::", "", each.type)
        plain = re.sub(r"(c10|std)::(?=optional|string_view)", "", plain)
        place = places["dtype" if plain == "at::TensorOptions" else each.name]
        arguments.append(READERS.get(plain, f"a.get<{plain}>({{}})").format(place))
    owner = f"a.get<at::Tensor>({places['self']})." if is_method else "at::"
    expression = f"{owner}{signature.name()}({', '.join(arguments)})"
    return Call(function, expression, not function.func.returns)


def declared_overloads() -> set[str]:
    """An older torch also has some that were removed before the release of ds_jit's headers."""
    header = Path(ds_jit.__file__).parent / "_library/include/ds_jit/extension/torch/operators.h"
    return set(re.findall(r'Operator \w+{"([^"]+)"', header.read_text()))


@functools.cache
def all_calls() -> list[Call]:
    """Each overload as a function, and again as a method if it is one."""
    folder = Path(torchgen.__file__).with_name("packaged") / "ATen" / "native"
    parsed = parse_native_yaml(str(folder / "native_functions.yaml"), str(folder / "tags.yaml"))
    calls = []
    for function in parsed.native_functions:
        name = str(function.func.name)
        is_faulty = any(each in name for each in FAULTY)
        is_unfit = UNCHECKED.search(name) or is_faulty or function.manual_cpp_binding
        if not is_unfit and not TYPES_WITHOUT_SAMPLES.search(str(function.func)):
            with native_function_manager(function):
                calls += [_call_of(function, each) for each in Variant if each in function.variants]
    return calls


def source_of(calls: list[Call]) -> str:
    bodies = [
        f"{each.expression}; return py::none();"
        if each.is_void
        else f"return result({each.expression});"
        for each in calls
    ]
    entries = "".join(f"  [](Given& a) -> py::object {{ {body} }},\n" for body in bodies)
    return f"{HEAD}\nextern py::object (*const calls[])(Given&) = {{\n{entries}}};\n"


class _Sampler:
    """The arguments of one call share a shape and a dtype, so that they often fit together."""

    def __init__(self, seed: str) -> None:
        self.random = random.Random(seed)
        self.values = torch.Generator().manual_seed(self.random.getrandbits(32))
        self.shape = self.pick(
            (3, 3), (3, 3), (3, 3), (3,), (3, 3, 3), (3, 3, 3, 3), (3, 3, 3, 3, 3)
        )
        self.dtype = self.pick(*[torch.float32] * 4, torch.float64, torch.int64, torch.complex64)

    def pick(self, *choices):
        return self.random.choice(choices)

    def tensor(self, parameter: Argument, is_out: bool) -> torch.Tensor:
        dtype, shape = self.dtype, self.shape
        if re.search("index|indices|repeats|pivots", parameter.name):
            dtype, shape = torch.int64, self.pick(shape, (3,))
        elif re.search("mask|condition", parameter.name):
            dtype = torch.bool
        elif re.search("bias|vec", parameter.name):
            shape = (3,)
        if is_out:
            return torch.empty(0, dtype=self.pick(dtype, dtype, dtype, torch.bool, torch.int64))
        values = 1 + torch.rand(shape, generator=self.values) * 1.9
        if dtype == torch.bool:
            return values > 2
        values = values.to(dtype) if dtype == torch.int64 else (values / 3).to(dtype)
        return values.transpose(0, -1) if self.pick(True, False, False) else values

    def value(self, parameter: Argument, kind: str, is_out: bool):
        if kind.endswith("?"):
            return None if self.pick(True, False) else self.value(parameter, kind[:-1], is_out)
        if listed := re.fullmatch(r"(.*)\[(\d*)\]", kind):
            if re.fullmatch("size|shape", parameter.name):
                return list(self.shape)
            count = int(
                listed[2] or (2 if "Tensor" in kind or "Scalar" in kind else self.pick(1, 2))
            )
            return [self.value(parameter, listed[1], is_out) for _ in range(count)]
        if kind == "Tensor":
            return self.tensor(parameter, is_out)
        if kind == "str":
            return (parameter.default or "").strip("\"'") or self.pick("sum", "floor", "mean")
        if kind in ("int", "SymInt"):
            return self.pick(0, 1, -1) if "dim" in parameter.name else self.pick(1, 1, 2, 3)
        if parameter.name == "pin_memory":
            return False
        if kind == "Generator":
            return None
        return self.pick(*SIMPLE_SAMPLES[kind])


SIMPLE_SAMPLES = {
    "bool": (True, False),
    "float": (0.25, 0.75, 2.0),
    "Scalar": (1, 2, 0.5, True),
    "ScalarType": (torch.float32, torch.float64, torch.int32),
    "Layout": (torch.strided,),
    "Device": (torch.device("cpu"),),
    "MemoryFormat": (torch.contiguous_format, torch.preserve_format),
}


def sample(call: Call, seed: int) -> list:
    sampler = _Sampler(f"{call.expression} {seed}")
    outs = call.function.func.arguments.out
    return [sampler.value(each, str(each.type), each in outs) for each in call.parameters]


def _described(value, arguments, with_values: bool):
    if isinstance(value, list | tuple):
        return [_described(each, arguments, with_values) for each in value]
    if not isinstance(value, torch.Tensor):
        return repr(value)
    which_argument = [each is value for each in arguments]
    dense = value.to_dense().resolve_conj().resolve_neg()
    strides = value.stride() if value.layout == torch.strided else None
    values = repr(dense.tolist()) if with_values else None
    return value.dtype, value.layout, value.shape, strides, which_argument, values


def outcome(call: Call, run, arguments: list):
    """Whether it succeeded, and then its results and its arguments, or else its error."""
    arguments = copy.deepcopy(arguments)
    torch.default_generator.manual_seed(0)  # torch.manual_seed formats a traceback each time.
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # On several, index_put's result for a repeated index varies.
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            returned = run(arguments)
    except (RuntimeError, IndexError, TypeError, ValueError) as error:
        return False, type(error), str(error).partition("\n")[0]
    finally:
        torch.set_num_threads(threads)
    with_values = not UNINITIALISED.search(call.name)
    return True, _described([returned, arguments], arguments, with_values)


def compare(calls: list[Call], ours, oracle, seeds: int) -> tuple[set[str], list[str]]:
    """The overloads that some sample satisfied, and the differences.

    Both functions take the number of a call and its arguments.
    """
    satisfied, differences = set(), []
    for number, call in enumerate(calls):
        for seed in range(seeds):
            arguments = sample(call, seed)
            expected = outcome(call, functools.partial(oracle, number), arguments)
            found = outcome(call, functools.partial(ours, number), arguments)
            if found != expected:
                differences.append(f"{call.name}, seed {seed}: {found} is not {expected}"[:600])
            if expected[0]:
                satisfied.add(call.name)
    return satisfied, differences
