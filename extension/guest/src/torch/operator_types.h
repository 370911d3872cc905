// The types that operators take and return, by the letters that tools/torch_headers gives them.
#pragma once

#include <ATen/core/Generator.h>
#include <ATen/core/Tensor.h>

// The letter, and the type in the extension. A symbolic integer has the bytes of a plain one.
// clang-format off
#define DS_JIT_DETAIL_OPERATOR_TYPES(apply)                                                  \
  apply('T', at::Tensor)                  apply('t', std::optional<at::Tensor>)              \
  apply('L', at::TensorList)              apply('R', at::TensorList)                         \
  apply('X', c10::List<std::optional<at::Tensor>>)                                           \
  apply('S', at::Scalar)                  apply('s', std::optional<at::Scalar>)              \
  apply('C', at::ArrayRef<at::Scalar>)                                                       \
  apply('B', bool)                        apply('b', std::optional<bool>)                    \
  apply('2', std::array<bool, 2>)         apply('3', std::array<bool, 3>)                    \
  apply('4', std::array<bool, 4>)                                                            \
  apply('I', int64_t)                     apply('i', std::optional<int64_t>)                 \
  apply('Y', int64_t)                     apply('y', std::optional<int64_t>)                 \
  apply('A', at::IntArrayRef)             apply('a', std::optional<at::IntArrayRef>)         \
  apply('Z', at::IntArrayRef)             apply('z', std::optional<at::IntArrayRef>)         \
  apply('F', double)                      apply('f', std::optional<double>)                  \
  apply('e', std::optional<at::ArrayRef<double>>)                                            \
  apply('W', std::string_view)            apply('w', std::optional<std::string_view>)        \
  apply('P', at::ScalarType)              apply('p', std::optional<at::ScalarType>)          \
  apply('U', at::Layout)                  apply('u', std::optional<at::Layout>)              \
  apply('M', at::MemoryFormat)            apply('m', std::optional<at::MemoryFormat>)        \
  apply('D', at::Device)                  apply('d', std::optional<at::Device>)              \
  apply('N', at::DeviceIndex)             apply('g', std::optional<at::Generator>)           \
  apply('O', at::Storage)                 apply('H', at::Stream)
// clang-format on

namespace ds_jit::extension {

// A result that is a reference to an argument.
inline constexpr char kReference = '&';

template <class Type>
const Type& value_at(const void* address) {
  return *static_cast<const Type*>(address);
}

template <class Type>
void put(void* address, Type value) {
  *static_cast<Type*>(address) = std::move(value);
}

// libtorch's function for the operator, or null if it cannot be called directly.
void* find_direct(const Operator& op);

// False, with nothing done, if these arguments can only go through Python.
bool call_directly(void* function, const Operator& op, Operator::Arguments arguments,
                   void* const* results);

}  // namespace ds_jit::extension
