// Defines ds_jit's exceptions, and `fail`, which throws one with a formatted message.
#pragma once

#include <stdexcept>
#include <utility>

#include "base/format.h"

namespace ds_jit {

// Each of these reaches Python as the exception of the same name. A message names the cause and
// the remedy.

struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};
struct CompileError : Error {
  using Error::Error;
};
struct CacheMissError : Error {
  using Error::Error;
};
struct BoundsError : Error {
  using Error::Error;
};
struct UnavailableError : Error {
  using Error::Error;
};

struct TypeError : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};
struct ValueError : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

template <class Exception, class... Values>
[[noreturn]] void fail(std::format_string<Values...> message, Values&&... values) {
  throw Exception(format_text(message, std::forward<Values>(values)...));
}

}  // namespace ds_jit
