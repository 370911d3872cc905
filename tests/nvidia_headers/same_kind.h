// Says whether one of our stand-in types is passed just as the library's own type is.
#pragma once

#include <type_traits>

namespace ds_jit::testing {

template <class T>
concept Opaque = std::is_class_v<T> && !requires { sizeof(T); };

template <class Ours, class Theirs>
constexpr bool is_same_kind();

template <class Result, class... Parameters, class TheirResult, class... TheirParameters>
constexpr bool is_same_prototype(Result (* /*ours*/)(Parameters...),
                                 TheirResult (* /*theirs*/)(TheirParameters...)) {
  if constexpr (sizeof...(Parameters) == sizeof...(TheirParameters)) {
    return is_same_kind<Result, TheirResult>() &&
           (is_same_kind<Parameters, TheirParameters>() && ...);
  }
  return false;
}

// An integer may stand for an enum, and void for what a handle points to. The members of structs
// are left to the caller.
template <class Ours, class Theirs>
constexpr bool is_same_kind() {
  if constexpr (std::is_const_v<Ours> != std::is_const_v<Theirs>) {
    return false;
  } else if constexpr (std::is_function_v<Ours> && std::is_function_v<Theirs>) {
    return is_same_prototype(static_cast<Ours*>(nullptr), static_cast<Theirs*>(nullptr));
  } else if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>) {
    return is_same_kind<std::remove_pointer_t<Ours>, std::remove_pointer_t<Theirs>>();
  } else if constexpr (std::is_void_v<Ours>) {
    return std::is_void_v<Theirs> || Opaque<Theirs>;
  } else if constexpr (std::is_integral_v<Ours> && std::is_enum_v<Theirs>) {
    return sizeof(Ours) == sizeof(Theirs);
  } else if constexpr (std::is_integral_v<Ours> && std::is_integral_v<Theirs>) {
    return sizeof(Ours) == sizeof(Theirs) && std::is_signed_v<Ours> == std::is_signed_v<Theirs>;
  } else if constexpr (std::is_class_v<Ours> && std::is_class_v<Theirs>) {
    return sizeof(Ours) == sizeof(Theirs) && alignof(Ours) == alignof(Theirs);
  } else {
    return std::is_same_v<Ours, Theirs>;
  }
}

}  // namespace ds_jit::testing
