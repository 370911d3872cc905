// The AT_DISPATCH macros, which run a lambda with `scalar_t` set to a dtype's C++ type.
#pragma once

#include <ds_jit/extension/tensor.h>

namespace ds_jit::extension {
inline at::ScalarType scalar_type_of(at::ScalarType type) { return type; }
inline at::ScalarType scalar_type_of(const at::DeprecatedTypeProperties& type) {
  return type.scalarType();
}
}  // namespace ds_jit::extension

#define AT_DISPATCH_SWITCH(type, name, ...)                                                        \
  [&] {                                                                                            \
    switch (const auto ds_jit_type = ::ds_jit::extension::scalar_type_of(type)) {                  \
      __VA_ARGS__                                                                                  \
      default:                                                                                     \
        ::c10::detail::fail<::c10::NotImplementedError>("", '"', name, "\" not implemented for '", \
                                                        ds_jit_type, "'");                         \
    }                                                                                              \
  }()

#define AT_PRIVATE_CASE_TYPE_USING_HINT(type, alias, ...)                     \
  case type: {                                                                \
    using alias [[maybe_unused]] = ::c10::impl::ScalarTypeToCPPTypeT<(type)>; \
    return __VA_ARGS__();                                                     \
  }
#define AT_DISPATCH_CASE(type, ...) AT_PRIVATE_CASE_TYPE_USING_HINT(type, scalar_t, __VA_ARGS__)

#define AT_DISPATCH_CASE_FLOATING_TYPES(...) \
  AT_DISPATCH_CASE(::at::kDouble, __VA_ARGS__) AT_DISPATCH_CASE(::at::kFloat, __VA_ARGS__)
#define AT_DISPATCH_CASE_REDUCED_FLOATING_TYPES(...) \
  AT_DISPATCH_CASE(::at::kHalf, __VA_ARGS__) AT_DISPATCH_CASE(::at::kBFloat16, __VA_ARGS__)
#define AT_DISPATCH_CASE_INTEGRAL_TYPES(...)  \
  AT_DISPATCH_CASE(::at::kByte, __VA_ARGS__)  \
  AT_DISPATCH_CASE(::at::kChar, __VA_ARGS__)  \
  AT_DISPATCH_CASE(::at::kShort, __VA_ARGS__) \
  AT_DISPATCH_CASE(::at::kInt, __VA_ARGS__)   \
  AT_DISPATCH_CASE(::at::kLong, __VA_ARGS__)
#define AT_DISPATCH_CASE_ALL_TYPES(...) \
  AT_DISPATCH_CASE_INTEGRAL_TYPES(__VA_ARGS__) AT_DISPATCH_CASE_FLOATING_TYPES(__VA_ARGS__)

// A group of cases, and up to three more dtypes.
#define DS_JIT_DETAIL_AND0(group, type, name, ...) \
  AT_DISPATCH_SWITCH(type, name, AT_DISPATCH_CASE_##group##_TYPES(__VA_ARGS__))
#define DS_JIT_DETAIL_AND1(group, a, type, name, ...) \
  AT_DISPATCH_SWITCH(                                 \
      type, name, AT_DISPATCH_CASE_##group##_TYPES(__VA_ARGS__) AT_DISPATCH_CASE(a, __VA_ARGS__))
#define DS_JIT_DETAIL_AND2(group, a, b, type, name, ...)           \
  AT_DISPATCH_SWITCH(type, name,                                   \
                     AT_DISPATCH_CASE_##group##_TYPES(__VA_ARGS__) \
                         AT_DISPATCH_CASE(a, __VA_ARGS__) AT_DISPATCH_CASE(b, __VA_ARGS__))
#define DS_JIT_DETAIL_AND3(group, a, b, c, type, name, ...)                                \
  AT_DISPATCH_SWITCH(type, name,                                                           \
                     AT_DISPATCH_CASE_##group##_TYPES(__VA_ARGS__)                         \
                         AT_DISPATCH_CASE(a, __VA_ARGS__) AT_DISPATCH_CASE(b, __VA_ARGS__) \
                             AT_DISPATCH_CASE(c, __VA_ARGS__))

#define AT_DISPATCH_FLOATING_TYPES(...) DS_JIT_DETAIL_AND0(FLOATING, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES_AND(...) DS_JIT_DETAIL_AND1(FLOATING, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES_AND2(...) DS_JIT_DETAIL_AND2(FLOATING, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES_AND3(...) DS_JIT_DETAIL_AND3(FLOATING, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES_AND_HALF(...) \
  DS_JIT_DETAIL_AND1(FLOATING, ::at::kHalf, __VA_ARGS__)
#define AT_DISPATCH_REDUCED_FLOATING_TYPES(...) DS_JIT_DETAIL_AND0(REDUCED_FLOATING, __VA_ARGS__)
#define AT_DISPATCH_INTEGRAL_TYPES(...) DS_JIT_DETAIL_AND0(INTEGRAL, __VA_ARGS__)
#define AT_DISPATCH_INTEGRAL_TYPES_AND(...) DS_JIT_DETAIL_AND1(INTEGRAL, __VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES(...) DS_JIT_DETAIL_AND0(ALL, __VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES_AND(...) DS_JIT_DETAIL_AND1(ALL, __VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES_AND2(...) DS_JIT_DETAIL_AND2(ALL, __VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES_AND3(...) DS_JIT_DETAIL_AND3(ALL, __VA_ARGS__)
#define AT_DISPATCH_INDEX_TYPES(type, name, ...)                                       \
  AT_DISPATCH_SWITCH(type, name,                                                       \
                     AT_PRIVATE_CASE_TYPE_USING_HINT(::at::kInt, index_t, __VA_ARGS__) \
                         AT_PRIVATE_CASE_TYPE_USING_HINT(::at::kLong, index_t, __VA_ARGS__))
