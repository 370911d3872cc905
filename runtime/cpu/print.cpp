#include "runtime/cpu/print.h"

#include <fmt/args.h>
#include <fmt/printf.h>

#include <cstdio>
#include <span>
#include <string>

#include "base/format.h"
#include "platform/log.h"

namespace ds_jit::runtime::cpu {

int print(const char* format, const detail::Printed* values, int count) try {
  using enum detail::Printed::Kind;
  fmt::dynamic_format_arg_store<fmt::printf_context> arguments;
  for (const detail::Printed& value : std::span(values, count)) {
    if (value.kind == kInteger) arguments.push_back(value.integer);
    if (value.kind == kReal) arguments.push_back(value.real);
    if (value.kind == kText) arguments.push_back(static_cast<const char*>(value.address));
    if (value.kind == kAddress) arguments.push_back(value.address);
  }
  const std::string text = fmt::vsprintf(fmt::string_view(format), fmt::printf_args(arguments));
  const size_t written = std::fwrite(text.data(), 1, text.size(), stdout);
  return std::fflush(stdout) == 0 ? static_cast<int>(written) : -1;
} catch (const std::exception& error) {  // It cannot pass through the kernel's frames.
  log::warn(
      format_text("a kernel cannot print \"{}\" ({}); give a value of the right type for each %",
                  format, error.what()));
  return -1;
}

}  // namespace ds_jit::runtime::cpu
