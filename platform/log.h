// Writes log messages to standard error, filtered by DS_JIT_LOG. By default, only notices,
// warnings and errors are shown.
#pragma once

#include <string_view>

namespace ds_jit::log {

void debug(std::string_view message);
void info(std::string_view message);
void notice(std::string_view message);  // Information that is shown whenever warnings are.
void warn(std::string_view message);
void error(std::string_view message);  // For a failure that there is no caller to raise to.

}  // namespace ds_jit::log
