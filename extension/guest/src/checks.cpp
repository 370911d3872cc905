#include <ds_jit/extension/casters.h>
#include <ds_jit/extension/checks.h>

namespace at {
namespace {

template <class... Parts>
void require(bool holds, CheckedFrom from, const TensorArg& argument, const Parts&... expected) {
  TORCH_CHECK(holds, from, " expects its argument #", argument.pos, " '", argument.name, "' to ",
              expected...)
}

void check_against_first(CheckedFrom from, ArrayRef<TensorArg> arguments,
                         void (*check)(CheckedFrom, const TensorArg&, const TensorArg&)) {
  const TensorArg* first = nullptr;
  for (const TensorArg& each : arguments) {
    if (!each->defined()) continue;
    if (first != nullptr) check(from, *first, each);
    if (first == nullptr) first = &each;
  }
}

}  // namespace

void checkDim(CheckedFrom from, const TensorArg& argument, int64_t rank) {
  require(argument->dim() == rank, from, argument, "have ", rank, " dimensions");
}

void checkSize(CheckedFrom from, const TensorArg& argument, IntArrayRef sizes) {
  require(argument->sizes() == sizes, from, argument, "have the shape ", sizes);
}

void checkSize(CheckedFrom from, const TensorArg& argument, int64_t axis, int64_t size) {
  require(argument->size(axis) == size, from, argument, "have size ", size, " on axis ", axis);
}

void checkScalarType(CheckedFrom from, const TensorArg& argument, ScalarType type) {
  require(argument->scalar_type() == type, from, argument, "have the type ", type);
}

void checkContiguous(CheckedFrom from, const TensorArg& argument) {
  require(argument->is_contiguous(), from, argument, "be contiguous");
}

void checkSameGPU(CheckedFrom from, const TensorArg& a, const TensorArg& b) {
  require(a->is_cuda(), from, a, "be on a GPU");
  require(b->device() == a->device(), from, b, "be on ", a->device());
}

void checkSameType(CheckedFrom from, const TensorArg& a, const TensorArg& b) {
  require(b->type() == a->type(), from, b, "have the type ", a->toString());
}

void checkSameSize(CheckedFrom from, const TensorArg& a, const TensorArg& b) {
  checkSize(from, b, a->sizes());
}

void checkAllContiguous(CheckedFrom from, ArrayRef<TensorArg> arguments) {
  for (const TensorArg& each : arguments) {
    if (each->defined()) checkContiguous(from, each);
  }
}

void checkAllSameGPU(CheckedFrom from, ArrayRef<TensorArg> arguments) {
  check_against_first(from, arguments, checkSameGPU);
}

void checkAllSameType(CheckedFrom from, ArrayRef<TensorArg> arguments) {
  check_against_first(from, arguments, checkSameType);
}

void checkAllSameSize(CheckedFrom from, ArrayRef<TensorArg> arguments) {
  check_against_first(from, arguments, checkSameSize);
}

bool canUse32BitIndexMath(const Tensor& tensor, int64_t limit) {
  int64_t last = 0;
  for (const int64_t axis : irange(tensor.dim()))
    last += (tensor.size(axis) - 1) * tensor.stride(axis);
  return tensor.numel() < limit && (tensor.numel() == 0 || last < limit);
}

bool Context::deterministicAlgorithms() {
  return ds_jit::extension::call_helper("are_deterministic_algorithms_enabled").cast<bool>();
}

bool Context::allowTF32CuBLAS() {
  return ds_jit::extension::call_helper("allows_tf32").cast<bool>();
}

void Context::alertNotDeterministic(std::string_view caller) {
  ds_jit::extension::call_helper("alert_not_deterministic", {caller});
}

}  // namespace at
