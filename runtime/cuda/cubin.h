// Edits a cubin so that the driver takes some of its variables from another module.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace ds_jit::runtime::cuda {

// Turns the definitions of the chosen variables into undefined symbols, for which the driver
// allocates nothing. Throws CompileError if the cubin is damaged.
void undefine_variables(std::string& cubin, const std::function<bool(std::string_view)>& is_chosen);

}  // namespace ds_jit::runtime::cuda
