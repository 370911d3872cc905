#pragma once

#include <string_view>

// Messages for standard error, filtered by DS_JIT_LOG. Only warnings show by default.
namespace ds_jit::log {

void debug(std::string_view message);
void info(std::string_view message);
void warn(std::string_view message);

}  // namespace ds_jit::log
