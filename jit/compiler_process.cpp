#include "jit/compiler_process.h"

#include <algorithm>
#include <exception>
#include <system_error>

#include "base/error.h"
#include "base/text.h"

namespace ds_jit::jit {

platform::ProcessResult CompilerProcess::run(const std::vector<std::string>& arguments,
                                             std::string_view input) const {
  const auto deadline = std::chrono::steady_clock::now() + time_limit;
  std::exception_ptr interrupt;
  const auto should_stop = [&] {
    try {
      check_interrupt();
    } catch (...) {
      interrupt = std::current_exception();
    }
    return interrupt || std::chrono::steady_clock::now() >= deadline;
  };

  platform::ProcessResult result;
  try {
    result = platform::run_process(executable, arguments, input, should_stop);
  } catch (const std::system_error& error) {
    fail<UnavailableError>(
        "cannot start the compiler {} ({}); reinstall ds-jit on a file system that allows "
        "programs to run",
        to_utf8(executable), error.what());
  }
  if (interrupt) std::rethrow_exception(interrupt);

  using End = platform::ProcessResult::End;
  if (result.end == End::kStopped) {
    result.errors += std::format("The compiler was stopped after {} s; simplify the kernel.",
                                 std::chrono::duration<double>(time_limit).count());
  } else if (result.end == End::kCrashed ||
             result.errors.find("out of memory") != std::string::npos) {
    check_interrupt();  // A terminal sends Ctrl-C to the child too.
    result.errors += std::format(
        "The compiler crashed, was killed or needed more than {} GiB; simplify the kernel.",
        platform::kChildMemoryBytes >> 30);
  }
  return result;
}

std::string pack_files(const Files& files) {
  std::string packed;
  for (const auto& [name, text] : files) {
    packed.append(name).append(1, '\0').append(text).append(1, '\0');
  }
  return packed;
}

Files unpack_files(std::string_view packed) {
  const auto next = [&] {
    const std::string_view field = packed.substr(0, packed.find('\0'));
    packed.remove_prefix(std::min(field.size() + 1, packed.size()));
    return std::string(field);
  };
  Files files;
  while (!packed.empty()) {
    std::string& text = files[next()];
    text = next();
  }
  return files;
}

}  // namespace ds_jit::jit
