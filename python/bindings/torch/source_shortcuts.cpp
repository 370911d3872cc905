#include "python/bindings/torch/source_shortcuts.h"

#include <algorithm>
#include <array>
#include <functional>
#include <optional>
#include <span>
#include <stdexcept>
#include <utility>

#include "base/byte_range.h"
#include "python/bindings/core/function.h"
#include "python/bindings/core/threads.h"
#include "python/bindings/torch/bridge.h"
#include "python/bindings/torch/plain_floats.h"
#include "runtime/op_support/cublas.h"

namespace ds_jit::python {
namespace {

using runtime::Array;
using Objects = std::span<PyObject* const>;

// Empty unless it is a contiguous tensor of 16-bit floats on a GPU, with at least one axis and one
// element.
Array plain_halves(py::handle object) try {
  const Array array = array_of(object, {"an argument"});
  const bool is_half = array.dtype == DType::kFloat16 || array.dtype == DType::kBFloat16;
  const bool is_plain = array.rank() > 0 && array.size() > 0 && array.is_contiguous();
  return is_half && is_plain && !array.device.is_cpu() ? array : Array();
} catch (const std::invalid_argument&) {
  return {};
}

ByteRange bytes_of(const Array& contiguous) {
  return ByteRange::from(contiguous.data, contiguous.size() * contiguous.element_bytes());
}

// A norm takes its output, its other tensors and epsilon.
bool try_norm(std::int64_t least_channels, std::int64_t most_channels, py::handle norm,
              Objects given) {
  const PlainFloatReader& reader = PlainFloatReader::get();
  runtime::Tensor output;
  std::optional<PlainFloatReader::Shape> shape;
  if (given.size() < 2 || !reader.read(given.front(), output, shape)) return false;
  const std::int64_t channels = shape && !shape->empty() ? shape->back() : 0;
  const auto is_contiguous = [&](PyObject* each) { return reader.is_contiguous_tensor(each); };
  if (channels < least_channels || channels > most_channels ||
      !std::all_of(given.begin() + 1, given.end() - 1, is_contiguous) || is_tensor(given.back())) {
    return false;
  }
  result_of(PyObject_Vectorcall(norm.ptr(), given.data(), given.size(), nullptr));
  return true;
}

// float32 is left to torch, whose settings say whether it may be rounded to TF32.
bool try_linear(py::handle /*replaced*/, Objects given) {
  if (given.size() != 3) return false;
  const Array output = plain_halves(given[0]);
  if (!output) return false;
  const Array input = plain_halves(given[1]);
  const Array weights = plain_halves(given[2]);
  const auto can_be_factor = [&](const Array& factor) {
    return factor && factor.dtype == output.dtype && factor.device == output.device &&
           !bytes_of(factor).overlaps(bytes_of(output));
  };
  if (!can_be_factor(input) || !can_be_factor(weights) || weights.rank() != 2 ||
      weights.shape[0] > output.columns() || weights.shape[1] != input.columns() ||
      input.rows() != output.rows()) {
    return false;
  }
  const auto as_matrix = [](const Array& array) {
    return array.reshaped({array.rows(), array.columns()});
  };
  runtime::multiply(torch_host(), as_matrix(input), as_matrix(weights).transposed(0, 1), 1,
                    as_matrix(output).narrowed(1, 0, weights.shape[0]));
  torch_host().mark_written(std::array<void*, 1>{given[0]});
  return true;
}

// A Python function that takes what the guard takes: DeepSpeed's function, and then its arguments.
struct Shortcut {
  static PyObject* call(PyObject* capsule, PyObject* const* objects, Py_ssize_t count,
                        PyObject* keywords) {
    return called_from_python([&] {
      const auto& self = *static_cast<const Shortcut*>(PyCapsule_GetPointer(capsule, nullptr));
      const bool may_be_usual = keywords == nullptr && std::cmp_equal(count, self.arguments + 1);
      if (may_be_usual && self.try_call(objects[0], {objects + 1, self.arguments})) {
        return py::object(py::none());
      }
      return result_of(PyObject_Vectorcall(self.guard.ptr(), objects, count, keywords));
    });
  }

  py::object guard;
  size_t arguments;
  std::function<bool(py::handle, Objects)> try_call;
};

py::object function_of(Shortcut shortcut) {
  static PyMethodDef definition{
      "shortcut", reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(Shortcut::call)),
      METH_FASTCALL | METH_KEYWORDS, nullptr};
  const py::capsule self(new Shortcut(std::move(shortcut)),
                         [](void* ended) { delete static_cast<Shortcut*>(ended); });
  return result_of(PyCFunction_New(&definition, self.ptr()));
}

}  // namespace

void bind_source_shortcuts(py::module_& module) {
  define(
      module, "with_norm_shortcut(least_channels, most_channels, guard, arguments, /)",
      [](std::int64_t least, std::int64_t most, py::object guard, size_t arguments) {
        return function_of({std::move(guard), arguments, std::bind_front(try_norm, least, most)});
      });
  define(module, "with_linear_shortcut(guard, arguments, /)",
         [](py::object guard, size_t arguments) {
           return function_of({std::move(guard), arguments, try_linear});
         });
}

}  // namespace ds_jit::python
