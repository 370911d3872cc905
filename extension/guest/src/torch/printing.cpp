// The text of torch's types.

#include <ATen/ATen.h>

#include <iostream>

#include "python_side.h"

namespace c10 {

using Out = std::ostream;

Out& operator<<(Out& out, DeviceType type) { return out << DeviceTypeName(type, true); }
Out& operator<<(Out& out, const Device& device) { return out << device.str(); }
Out& operator<<(Out& out, Backend backend) { return out << toString(backend); }
Out& operator<<(Out& out, DispatchKey key) { return out << toString(key); }

Out& operator<<(Out& out, const Stream& stream) {
  return out << "stream " << stream.id() << " on device " << stream.device();
}

Out& operator<<(Out& out, const Scalar& number) {
  if (number.isComplex()) return out << number.toComplexDouble();
  if (number.isFloatingPoint()) return out << number.toDouble();
  if (number.isBoolean()) return out << (number.toBool() ? "true" : "false");
  return number.isUnsigned() ? out << number.toUInt64() : out << number.toLong();
}
std::string toString(const Scalar& number) { return str(number); }

Out& operator<<(Out& out, const TensorOptions& options) {
  const auto print = [&](const char* label, const auto& value, bool is_set) {
    out << label << std::boolalpha << value << (is_set ? "" : " (default)");
  };
  print("TensorOptions(dtype=", options.dtype(), options.has_dtype());
  print(", device=", options.device(), options.has_device());
  print(", layout=", options.layout(), options.has_layout());
  print(", requires_grad=", options.requires_grad(), options.has_requires_grad());
  print(", pinned_memory=", options.pinned_memory(), options.has_pinned_memory());
  out << ", memory_format=";
  if (const auto format = options.memory_format_opt()) return out << *format << ")";
  return out << "(nullopt))";
}

// The keys that extensions register kernels for, or turn off.
const char* toString(DispatchKey key) {
#define DS_JIT_DETAIL_KEY(name) \
  if (key == DispatchKey::name) return #name;
#define DS_JIT_DETAIL_KEYS_OF(device, unused) \
  DS_JIT_DETAIL_KEY(device)                   \
  DS_JIT_DETAIL_KEY(Autograd##device)         \
  DS_JIT_DETAIL_KEY(NestedTensor##device)     \
  DS_JIT_DETAIL_KEY(Quantized##device)        \
  DS_JIT_DETAIL_KEY(Sparse##device)           \
  DS_JIT_DETAIL_KEY(SparseCsr##device)
  C10_FORALL_BACKEND_COMPONENTS(DS_JIT_DETAIL_KEYS_OF, )
  // clang-format off
  DS_JIT_DETAIL_KEY(Autograd) DS_JIT_DETAIL_KEY(AutogradOther) DS_JIT_DETAIL_KEY(ADInplaceOrView)
  DS_JIT_DETAIL_KEY(AutocastCPU) DS_JIT_DETAIL_KEY(AutocastCUDA) DS_JIT_DETAIL_KEY(AutocastXPU)
  DS_JIT_DETAIL_KEY(CompositeExplicitAutograd) DS_JIT_DETAIL_KEY(CompositeImplicitAutograd)
  DS_JIT_DETAIL_KEY(CompositeExplicitAutogradNonFunctional) DS_JIT_DETAIL_KEY(BackendSelect)
  DS_JIT_DETAIL_KEY(Conjugate) DS_JIT_DETAIL_KEY(Negative) DS_JIT_DETAIL_KEY(Functionalize)
  DS_JIT_DETAIL_KEY(FuncTorchBatched) DS_JIT_DETAIL_KEY(Python) DS_JIT_DETAIL_KEY(Tracer)
  // clang-format on
#undef DS_JIT_DETAIL_KEYS_OF
#undef DS_JIT_DETAIL_KEY
                                  TORCH_CHECK(false, "ds_jit does not know the dispatch key ",
                                              static_cast<int>(key))
}

}  // namespace c10

namespace at {

std::ostream& operator<<(std::ostream& out, const DeprecatedTypeProperties& type) {
  return out << type.toString();
}

// In Python's form.
std::ostream& print(std::ostream& out, const Tensor& tensor, int64_t /*line_width*/) {
  if (!tensor.defined()) return out << "[ Tensor (undefined) ]";
  return out << ds_jit::extension::member<std::string>(tensor, "__repr__");
}

void print(const Tensor& tensor, int64_t line_width) { print(std::cout, tensor, line_width); }

void TensorBase::print() const {
  std::cerr << (defined() ? c10::str('[', toString(), ' ', sizes(), "]\n") : "[UndefinedTensor]\n");
}

}  // namespace at
