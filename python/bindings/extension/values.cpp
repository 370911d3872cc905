#include "python/bindings/extension/values.h"

#include <pybind11/stl.h>

#include <algorithm>
#include <numeric>
#include <span>

#include "python/bindings/torch/api.h"
#include "python/bindings/torch/bridge.h"

namespace ds_jit::python::extension {
namespace {

using abi::Kind;
using abi::Value;

// The tuples of torch's objects in _helpers, each in the order of a C++ enum.
struct Enumerations {
  [[nodiscard]] const py::tuple& of(Kind kind) const {
    return kind == Kind::kDType ? dtypes : kind == Kind::kLayout ? layouts : memory_formats;
  }

  static const Enumerations& get() {
    static const Enumerations* instance = nullptr;
    return made_once(instance, [] { return Enumerations(); });
  }

  py::tuple dtypes = helpers().attr("DTYPES");
  py::tuple layouts = helpers().attr("LAYOUTS");
  py::tuple memory_formats = helpers().attr("MEMORY_FORMATS");
};

template <class Item, class Sequence = py::list, class Convert>
py::object sequence_of(const Value& value, const Convert& convert) {
  Sequence items(value.size);
  size_t index = 0;
  for (const Item& item : std::span(static_cast<const Item*>(value.address), value.size)) {
    items[index++] = convert(item);
  }
  return items;
}

py::object tensor_behind(abi::Object* const* state) {
  return py::reinterpret_borrow<py::object>(for_python(state == nullptr ? nullptr : *state));
}

bool read_integer(py::handle object, Value& value) {
  if (PyIndex_Check(object.ptr()) == 0) return false;
  const py::object whole = result_of(PyNumber_Index(object.ptr()));
  int overflow = 0;
  value.integer = PyLong_AsLongLongAndOverflow(whole.ptr(), &overflow);
  if (overflow > 0) {
    value.integer = static_cast<abi::Integer>(whole.cast<std::uint64_t>());
    value.size = 1;
  }
  return overflow >= 0;
}

template <class Type, class Member>
bool read_as_pybind11_does(py::handle object, bool convert, Member& member) {
  py::detail::make_caster<Type> caster;
  if (!caster.load(object, convert)) return false;
  member = static_cast<Type>(caster);
  return true;
}

// -1 unless it is one of the common dtypes.
signed char number_of(const DLDataType& type) {
  constexpr std::array<std::pair<int, int>, 16> kInOrder{{{kDLUInt, 8},
                                                          {kDLInt, 8},
                                                          {kDLInt, 16},
                                                          {kDLInt, 32},
                                                          {kDLInt, 64},
                                                          {kDLFloat, 16},
                                                          {kDLFloat, 32},
                                                          {kDLFloat, 64},
                                                          {},
                                                          {},
                                                          {},
                                                          {kDLBool, 8},
                                                          {},
                                                          {},
                                                          {},
                                                          {kDLBfloat, 16}}};
  const auto* found = std::ranges::find(kInOrder, std::pair<int, int>(type.code, type.bits));
  return static_cast<signed char>(found == kInOrder.end() ? -1 : found - kInOrder.begin());
}

void set_axes(std::span<const std::int64_t> sizes, const std::int64_t* strides,
              abi::TensorFacts& facts) {
  if (sizes.size() > abi::TensorFacts::kMaxRank) {
    fail<ValueError>("an extension takes tensors of at most {} dimensions; reshape this one",
                     abi::TensorFacts::kMaxRank);
  }
  facts.rank = static_cast<int>(sizes.size());
  std::ranges::copy(sizes, facts.sizes);
  std::copy_n(strides, sizes.size(), facts.strides);
  facts.elements = std::accumulate(sizes.begin(), sizes.end(), abi::Integer{1}, std::multiplies());
}

bool read_facts_through_dlpack(py::handle tensor, abi::TensorFacts& facts) {
  const TorchApi& torch = TorchApi::get();
  DLTensor view{};
  if (!torch.has_c_interface()) return false;
  if (torch.exchange->dltensor_from_py_object_no_sync(tensor.ptr(), &view) != 0) {
    PyErr_Clear();
    return false;
  }
  const bool is_on_gpu = view.device.device_type == kDLCUDA;
  const signed char dtype = number_of(view.dtype);
  if (dtype < 0 || (!is_on_gpu && view.device.device_type != kDLCPU) ||
      (view.strides == nullptr && view.ndim > 0)) {
    return false;
  }
  set_axes({view.shape, static_cast<size_t>(view.ndim)}, view.strides, facts);
  facts.data = view.data == nullptr ? nullptr : static_cast<char*>(view.data) + view.byte_offset;
  facts.dtype = dtype;
  facts.device_type = is_on_gpu ? 1 : 0;
  facts.device_index = static_cast<signed char>(is_on_gpu ? view.device.device_id : -1);
  facts.is_strided = true;
  return true;
}

}  // namespace

py::object take(abi::Result result) {
  if (result.error != nullptr) {
    const auto error = py::reinterpret_steal<py::object>(for_python(result.error));
    py::set_error(py::type::handle_of(error), error);
    throw py::error_already_set();
  }
  if (result.value == nullptr) return py::none();
  return py::reinterpret_steal<py::object>(for_python(result.value));
}

abi::Object* current_exception_for_extension() {
  py::detail::try_translate_exceptions();
  return for_extension(py::object(py::error_already_set().value()).release());
}

py::handle helpers() {
  static const py::module_* instance = nullptr;
  return made_once(instance, [] { return py::module_::import("ds_jit.cpp_extension._helpers"); });
}

py::object object_of(const Value& value) {
  switch (value.kind) {
    case Kind::kEmpty:
      return py::tuple();
    case Kind::kBool:
      return py::bool_(value.integer != 0);
    case Kind::kInteger:  // A size of 1 marks an unsigned one.
      return value.size == 0 ? py::int_(value.integer)
                             : py::int_(static_cast<std::uint64_t>(value.integer));
    case Kind::kReal:
      return py::float_(value.real);
    case Kind::kText:
      return lenient_text(
          {static_cast<const char*>(value.address), static_cast<size_t>(value.size)});
    case Kind::kObject:
      return py::reinterpret_borrow<py::object>(for_python(value.object));
    case Kind::kDType:
    case Kind::kLayout:
    case Kind::kMemoryFormat:
      return Enumerations::get().of(value.kind)[value.integer];
    case Kind::kDevice:
      return helpers().attr("device_of")(value.integer, value.size);
    case Kind::kOptions:
      return py::bytes(static_cast<const char*>(value.address), sizeof(abi::Options));
    case Kind::kList:
      return sequence_of<Value>(value, object_of);
    case Kind::kTuple:
      return sequence_of<Value, py::tuple>(value, object_of);
    case Kind::kIntegers:
      return sequence_of<abi::Integer>(value, [](abi::Integer item) { return py::int_(item); });
    case Kind::kReals:
      return sequence_of<double>(value, [](double item) { return py::float_(item); });
    case Kind::kTensors:
      return sequence_of<abi::Object* const*>(value, tensor_behind);
    default:
      return py::none();
  }
}

bool read_value(py::handle object, Kind kind, bool convert, Value& value) {
  switch (kind) {
    case Kind::kNone:
      return object.is_none();
    case Kind::kTensor:
      return is_tensor(object);
    case Kind::kInteger:
      return read_integer(object, value);
    case Kind::kBool:
      return read_as_pybind11_does<bool>(object, convert, value.integer);
    case Kind::kReal:
      return read_as_pybind11_does<double>(object, convert, value.real);
    case Kind::kText: {
      if (!py::isinstance<py::str>(object) && !py::isinstance<py::bytes>(object)) return false;
      const auto text = object.cast<std::string_view>();
      value.address = std::to_address(text.begin());
      value.size = std::ssize(text);
      return true;
    }
    case Kind::kList:
      if (!py::isinstance<py::sequence>(object) || py::isinstance<py::str>(object)) return false;
      value.size = static_cast<abi::Integer>(py::len(object));
      return true;
    case Kind::kDevice:
      std::tie(value.integer, value.size) =
          helpers().attr("numbers_of_device")(object).cast<std::pair<int, int>>();
      return true;
    default: {
      const py::tuple& choices = Enumerations::get().of(kind);
      for (value.integer = 0; std::cmp_less(value.integer, choices.size()); ++value.integer) {
        if (!object.is_none() && object.is(choices[value.integer])) return true;
      }
      return false;
    }
  }
}

void read_facts(py::handle tensor, abi::TensorFacts& facts) {
  if (read_facts_through_dlpack(tensor, facts)) return;
  using Axes = std::vector<std::int64_t>;
  const auto [address, sizes, strides, dtype, device, is_strided] =
      helpers()
          .attr("facts_of")(tensor)
          .cast<std::tuple<std::uintptr_t, Axes, Axes, int, std::pair<int, int>, bool>>();
  set_axes(sizes, strides.data(), facts);
  facts.data = reinterpret_cast<void*>(address);
  facts.dtype = static_cast<signed char>(dtype);
  facts.device_type = static_cast<signed char>(device.first);
  facts.device_index = static_cast<signed char>(device.second);
  facts.is_strided = is_strided;
}

}  // namespace ds_jit::python::extension
