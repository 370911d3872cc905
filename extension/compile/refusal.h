// Words the error for an extension that does not build.
#pragma once

#include <string_view>

namespace ds_jit::extension {

// Throws CompileError. `log` has a compiler's or the linker's diagnostics.
[[noreturn]] void refuse(std::string_view what, std::string_view log);

}  // namespace ds_jit::extension
