#include "python/bindings/torch/source_shortcuts.h"

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <stdexcept>

#include "base/byte_range.h"
#include "python/bindings/core/function.h"
#include "python/bindings/torch/bridge.h"
#include "python/bindings/torch/plain_floats.h"
#include "runtime/op_support/cublas.h"

namespace ds_jit::python {
namespace {

using runtime::Array;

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

bool is_contiguous_tensor(py::handle object) try {
  return view_tensor(object, {"an argument"}).layout.contiguous();
} catch (const std::invalid_argument&) {
  return false;
}

ByteRange bytes_of(const Array& contiguous) {
  return ByteRange::from(contiguous.data, contiguous.size() * contiguous.element_bytes());
}

// A norm takes its output, its other tensors and epsilon.
bool try_norm(std::int64_t least_channels, std::int64_t most_channels, py::handle norm,
              py::handle arguments) {
  const auto tuple = arguments.cast<py::tuple>();
  const std::span given(PySequence_Fast_ITEMS(tuple.ptr()), tuple.size());
  runtime::Tensor output;
  std::optional<PlainFloatReader::Shape> shape;
  if (given.size() < 2 || !PlainFloatReader::get().read(given.front(), output, shape)) return false;
  const std::int64_t channels = shape && !shape->empty() ? shape->back() : 0;
  if (channels < least_channels || channels > most_channels ||
      !std::all_of(given.begin() + 1, given.end() - 1, is_contiguous_tensor) ||
      is_tensor(given.back())) {
    return false;
  }
  result_of(PyObject_CallObject(norm.ptr(), tuple.ptr()));
  return true;
}

// float32 is left to torch, whose settings say whether it may be rounded to TF32.
bool try_linear(py::handle /*replaced*/, py::handle arguments) {
  const auto given = arguments.cast<py::tuple>();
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
  torch_host().mark_written(std::array<void*, 1>{given[0].ptr()});
  return true;
}

}  // namespace

void bind_source_shortcuts(py::module_& module) {
  define(module, "try_norm(least_channels, most_channels, norm, arguments, /)", try_norm);
  define(module, "try_linear(replaced, arguments, /)", try_linear);
}

}  // namespace ds_jit::python
