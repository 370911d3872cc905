// ATen's free functions and operators.
#pragma once

#include <ds_jit/extension/tensor.h>

namespace at {

#define DS_JIT_DETAIL_RETURNING(Result, name) Result name(const Tensor& self, DS_JIT_DETAIL_FEW);
#define DS_JIT_DETAIL_FREE_FUNCTION(name) Tensor name(AtenArgument first, DS_JIT_DETAIL_MANY);
DS_JIT_DETAIL_ATEN_FUNCTIONS

inline Tensor max(const Tensor& self) { return self.max(); }
inline Tensor min(const Tensor& self) { return self.min(); }
inline Tensor median(const Tensor& self) { return self.median(); }
inline Tensor max(const Tensor& a, const Tensor& b) { return a.max(b); }
inline Tensor min(const Tensor& a, const Tensor& b) { return a.min(b); }
TensorPair max(const Tensor& self, int64_t axis, bool keep = false);
TensorPair min(const Tensor& self, int64_t axis, bool keep = false);
TensorPair median(const Tensor& self, int64_t axis, bool keep = false);
Tensor pow(const Scalar& base, const Tensor& exponent);

inline int64_t numel(const Tensor& self) { return self.numel(); }
inline int64_t size(const Tensor& self, int64_t axis) { return self.size(axis); }
inline bool is_floating_point(const Tensor& self) { return self.is_floating_point(); }

inline std::optional<Device> device_of(const Tensor& tensor) {
  return tensor.defined() ? std::optional(tensor.device()) : std::nullopt;
}
inline std::optional<Device> device_of(const std::optional<Tensor>& tensor) {
  return tensor ? device_of(*tensor) : std::nullopt;
}

Tensor tensor(AtenArgument values, const TensorOptions& options = {});

// The memory must outlive the tensor.
Tensor from_blob(void* data, IntArrayRef sizes, const TensorOptions& options = {});
Tensor from_blob(void* data, IntArrayRef sizes, IntArrayRef strides,
                 const TensorOptions& options = {});

// NOLINTBEGIN(bugprone-macro-parentheses)
#define DS_JIT_DETAIL_BINARY_OPERATOR(op, name, with_number_first)                  \
  inline Tensor operator op(const Tensor& a, const Tensor& b) { return a.name(b); } \
  inline Tensor operator op(const Tensor& a, const Scalar& b) { return a.name(b); } \
  inline Tensor operator op(const Scalar& a, const Tensor& b) { return with_number_first; }
#define DS_JIT_DETAIL_ASSIGNING_OPERATOR(op, name, with_number_first)                        \
  DS_JIT_DETAIL_BINARY_OPERATOR(op, name, with_number_first)                                 \
  inline Tensor& operator op## = (const Tensor& a, const Tensor& b) { return a.name##_(b); } \
  inline Tensor& operator op## = (const Tensor& a, const Scalar& b) { return a.name##_(b); }
// NOLINTEND(bugprone-macro-parentheses)

DS_JIT_DETAIL_ASSIGNING_OPERATOR(+, add, b.add(a))
DS_JIT_DETAIL_ASSIGNING_OPERATOR(*, mul, b.mul(a))
// As in ATen, and unlike in Python, the number takes the tensor's dtype here.
DS_JIT_DETAIL_ASSIGNING_OPERATOR(-, sub, full_like(b, a).sub_(b))
DS_JIT_DETAIL_ASSIGNING_OPERATOR(/, div, full_like(b, a).div_(b))
DS_JIT_DETAIL_ASSIGNING_OPERATOR(%, remainder, full_like(b, a).remainder_(b))
DS_JIT_DETAIL_ASSIGNING_OPERATOR(&, bitwise_and, b.bitwise_and(a))
DS_JIT_DETAIL_ASSIGNING_OPERATOR(|, bitwise_or, b.bitwise_or(a))
DS_JIT_DETAIL_ASSIGNING_OPERATOR(^, bitwise_xor, b.bitwise_xor(a))
DS_JIT_DETAIL_BINARY_OPERATOR(<, lt, b.gt(a))
DS_JIT_DETAIL_BINARY_OPERATOR(<=, le, b.ge(a))
DS_JIT_DETAIL_BINARY_OPERATOR(>, gt, b.lt(a))
DS_JIT_DETAIL_BINARY_OPERATOR(>=, ge, b.le(a))
DS_JIT_DETAIL_BINARY_OPERATOR(==, eq, b.eq(a))
DS_JIT_DETAIL_BINARY_OPERATOR(!=, ne, b.ne(a))
inline Tensor operator-(const Tensor& a) { return a.neg(); }
inline Tensor operator~(const Tensor& a) { return a.bitwise_not(); }

// For Tensor::index.
namespace indexing {
constexpr std::nullopt_t None = std::nullopt;
constexpr const char* Ellipsis = "...";
ds_jit::extension::object Slice(AtenArgument start = None, AtenArgument stop = None,
                                AtenArgument step = None);
}  // namespace indexing

class AutoGradMode {
 public:
  explicit AutoGradMode(bool enabled);
  AutoGradMode(const AutoGradMode&) = delete;
  AutoGradMode& operator=(const AutoGradMode&) = delete;
  ~AutoGradMode();

 private:
  bool before_;
};

struct NoGradGuard : AutoGradMode {
  NoGradGuard() : AutoGradMode(false) {}
};

struct GradMode {
  static bool is_enabled();
  static void set_enabled(bool enabled);
};

namespace native {}

}  // namespace at

namespace torch::autograd {
using Variable = at::Tensor;
}
