// Defines the functions of function_list.h, each as a call to torch.

#include <ds_jit/extension/casters.h>
#include <ds_jit/extension/functions.h>

namespace at {

using namespace ds_jit::extension;

namespace {

// It finds its Python function at the first call. Racing threads find the same one.
struct Forwarder {
  [[gnu::noinline]] object operator()(AtenArgument first, DS_JIT_DETAIL_MANY) {
    if (__atomic_load_n(&function, __ATOMIC_ACQUIRE) == nullptr) {
      __atomic_store_n(&function, call_helper("forwarder", {name}).release(), __ATOMIC_RELEASE);
    }
    return call(handle(function), {first, a, b, c, d, e, f, g, h});
  }

  template <class Result>
  [[gnu::noinline]] Result returning(const Tensor& self, DS_JIT_DETAIL_FEW) {
    object result = (*this)(self, a, b, c, d, e);
    if constexpr (std::is_reference_v<Result>) {
      return const_cast<Tensor&>(self);
    } else {
      return result.cast<Result>();
    }
  }

  const char* name;
  ds_jit::abi::Object* function;
};

}  // namespace

#undef DS_JIT_DETAIL_OR
#define DS_JIT_DETAIL_OR

// NOLINTBEGIN(bugprone-macro-parentheses)
#undef DS_JIT_DETAIL_RETURNING
#define DS_JIT_DETAIL_RETURNING(Result, name)                \
  Result name(const Tensor& self, DS_JIT_DETAIL_FEW) {       \
    static constinit Forwarder forwarder{#name};             \
    return forwarder.returning<Result>(self, a, b, c, d, e); \
  }
#undef DS_JIT_DETAIL_FREE_FUNCTION
#define DS_JIT_DETAIL_FREE_FUNCTION(name)                    \
  Tensor name(AtenArgument first, DS_JIT_DETAIL_MANY) {      \
    static constinit Forwarder forwarder{#name};             \
    return Tensor(forwarder(first, a, b, c, d, e, f, g, h)); \
  }
#define DS_JIT_DETAIL_DEFINE_METHOD(Result, name) \
  Result Tensor::name(DS_JIT_DETAIL_FEW) const { return at::name(*this, a, b, c, d, e); }
// NOLINTEND(bugprone-macro-parentheses)

DS_JIT_DETAIL_ATEN_FUNCTIONS
DS_JIT_DETAIL_ATEN_METHODS

#define DS_JIT_DETAIL_EXTREME(name)                         \
  Tensor Tensor::name() const {                             \
    static constinit Forwarder forwarder{#name};            \
    return Tensor(forwarder(*this));                        \
  }                                                         \
  TensorPair Tensor::name(int64_t axis, bool keep) const {  \
    static constinit Forwarder forwarder{#name};            \
    return forwarder(*this, axis, keep).cast<TensorPair>(); \
  }                                                         \
  TensorPair name(const Tensor& self, int64_t axis, bool keep) { return self.name(axis, keep); }
DS_JIT_DETAIL_EXTREME(max)
DS_JIT_DETAIL_EXTREME(min)
DS_JIT_DETAIL_EXTREME(median)

Tensor pow(const Scalar& base, const Tensor& exponent) {
  static constinit Forwarder forwarder{"pow"};
  return Tensor(forwarder(base, exponent));
}

}  // namespace at
