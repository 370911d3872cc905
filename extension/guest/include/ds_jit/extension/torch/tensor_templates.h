// The templates of at::Tensor that libtorch instantiates for each dtype.
#pragma once

#include <ATen/core/TensorBody.h>
#include <c10/util/BFloat16-math.h>

namespace at {

template <class Element>
Element* TensorBase::mutable_data_ptr() const {
  constexpr ScalarType kType = c10::CppTypeToScalarType<std::remove_const_t<Element>>::value;
  return static_cast<Element*>(impl_->data_of_type(kType));
}

template <class Element>
const Element* TensorBase::const_data_ptr() const {
  return mutable_data_ptr<Element>();
}

template <class Element>
Element* TensorBase::data_ptr() const {
  return mutable_data_ptr<Element>();
}

template <class Number>
Number Tensor::item() const {
  return item().to<Number>();
}

}  // namespace at

namespace detail {
// For AT_DISPATCH with `tensor.type()`, which torch took until release 2.6.
inline at::ScalarType scalar_type(const at::DeprecatedTypeProperties& type) {
  return type.scalarType();
}
}  // namespace detail

namespace c10 {
// Names that torch has dropped, and that many sources still have.
using std::string_view;
inline bool isIntegralType(ScalarType type) { return isIntegralType(type, false); }
}  // namespace c10

#ifdef __CUDACC__
// As a template it gives way to ATen/cuda/Atomic.cuh, and to a source's own.
template <class Small, std::enable_if_t<c10::is_reduced_floating_point_v<Small>, int> = 0>
__device__ Small atomicAdd(Small* address, std::common_type_t<Small> addend) {
  const auto place = reinterpret_cast<uintptr_t>(address);
  auto* const word = reinterpret_cast<unsigned*>(place & ~uintptr_t{3});
  const unsigned shift = (place & 2) * 8;
  for (unsigned found = *word;;) {
    const unsigned expected = found;
    const Small before(static_cast<unsigned short>(found >> shift), Small::from_bits());
    const unsigned sum = (before + addend).x;
    found = atomicCAS(word, expected, (expected & ~(0xFFFFU << shift)) | (sum << shift));
    if (found == expected) return before;
  }
}
#endif
