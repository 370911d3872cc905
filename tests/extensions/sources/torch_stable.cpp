// torch's stable interface, for the oldest release that has its lists and strings.
#define TORCH_TARGET_VERSION 0x020a000000000000

#include <torch/csrc/stable/library.h>
#include <torch/csrc/stable/ops.h>
#include <torch/csrc/stable/tensor.h>
#include <torch/headeronly/core/Dispatch_v2.h>

namespace {

using torch::headeronly::ScalarType, torch::stable::Tensor;

Tensor shifted(const Tensor& x, std::optional<double> by) {
  STD_TORCH_CHECK(x.scalar_type() == ScalarType::Float, "x must be float32");
  const Tensor dense = torch::stable::contiguous(x);
  const Tensor result = torch::stable::empty_like(dense);
  for (int64_t index = 0; index < x.numel(); ++index) {
    result.mutable_data_ptr<float>()[index] =
        dense.const_data_ptr<float>()[index] + static_cast<float>(by.value_or(1));
  }
  return result;
}

std::tuple<std::vector<Tensor>, int64_t> made(std::vector<Tensor> given, std::vector<int64_t> sizes,
                                              ScalarType dtype, std::string text, bool negate) {
  const Tensor zeros = torch::stable::new_zeros(given.at(0), sizes, dtype);
  const auto count = static_cast<int64_t>(text.size());
  return {
      {zeros, torch::stable::narrow(given.at(1), 0, 1, 2), torch::stable::transpose(zeros, 0, 1)},
      negate ? -count : count};
}

}  // namespace

STABLE_TORCH_LIBRARY(stable_interface, m) {
  m.def("shifted(Tensor x, float? by=None) -> Tensor");
  m.def(
      "made(Tensor[] given, int[] sizes, ScalarType dtype, str text, bool negate) -> (Tensor[], "
      "int)");
}

STABLE_TORCH_LIBRARY_IMPL(stable_interface, CPU, m) {
  m.impl("shifted", TORCH_BOX(&shifted));
  m.impl("made", TORCH_BOX(&made));
}
