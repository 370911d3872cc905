// Runs Python's source text.
#pragma once

#include <pybind11/pybind11.h>

namespace pybind11 {

enum eval_mode { eval_expr, eval_single_statement, eval_statements };

template <eval_mode Mode = eval_expr>
object eval(const str& text, object global = globals(), object local = object()) {
  const char* mode = Mode == eval_expr ? "eval" : Mode == eval_statements ? "exec" : "single";
  return detail::helper("evaluate")(text, mode, global, local ? local : global);
}

inline void exec(const str& text, object global = globals(), object local = object()) {
  eval<eval_statements>(text, std::move(global), std::move(local));
}

}  // namespace pybind11
