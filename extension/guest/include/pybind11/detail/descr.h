// The names that types have in the signatures of docstrings and error messages.
#pragma once

#include <cstddef>
#include <typeinfo>

namespace pybind11::detail {

struct bound_class;

// What an extension knows of a C++ type.
struct cpp_type {
  const std::type_info* id;
  const char* spelling;  // Has "[Type = NAME]" at its end.
  bound_class* bound;    // Null until it has been looked up.
};

template <class Type>
constexpr const char* spelling_of() {
  return __PRETTY_FUNCTION__;
}

template <class Type>
inline cpp_type cpp_type_of{&typeid(Type), spelling_of<Type>(), nullptr};

// One type for names of all lengths, which compiles much sooner. A long name is cut short.
struct descr {
  static constexpr size_t kLongest = 94, kMostTypes = 4;

  constexpr descr() = default;
  constexpr descr(const char* name) {
    while (*name != '\0' && size < kLongest) text[size++] = *name++;
  }

  constexpr descr operator+(const descr& other) const {
    descr sum = *this;
    size_t used = 0, taken = 0;
    while (used < kMostTypes && types[used] != nullptr) ++used;
    for (const char* letter = other.text; *letter != '\0' && sum.size < kLongest; ++letter) {
      const bool has_type = *letter == '%' && used < kMostTypes && taken < kMostTypes;
      if (has_type) sum.types[used++] = other.types[taken++];
      sum.text[sum.size++] = *letter;
    }
    return sum;
  }

  char text[kLongest + 1] = {};  // Each % stands for the next of the types.
  unsigned char size = 0;
  cpp_type* types[kMostTypes] = {};
};

constexpr descr const_name(const char* name) { return name; }

template <bool Condition>
constexpr descr const_name(const descr& if_true, const descr& if_false) {
  return Condition ? if_true : if_false;
}

template <size_t Number>
constexpr descr const_name() {
  constexpr char digit[] = {'0' + (Number % 10), '\0'};
  if constexpr (Number < 10) {
    return digit;
  } else {
    return const_name<Number / 10>() + digit;
  }
}

template <class Type>
constexpr descr const_name() {
  descr name("%");
  name.types[0] = &cpp_type_of<Type>;
  return name;
}

constexpr descr io_name(const char* /*as_parameter*/, const char* as_result) { return as_result; }

#ifndef _  // It is gettext's macro too.
constexpr descr _(const char* name) { return name; }
template <class Type>
constexpr descr _() {
  return const_name<Type>();
}
#endif

constexpr descr concat() { return {}; }
template <class... Others>
constexpr descr concat(const descr& first, const Others&... others) {
  return (first + ... + (descr(", ") + others));
}

}  // namespace pybind11::detail
