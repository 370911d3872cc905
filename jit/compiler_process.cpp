#include "jit/compiler_process.h"

#include <algorithm>
#include <exception>
#include <system_error>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "platform/fork_guard.h"

namespace ds_jit::jit {

namespace {

std::string_view remedy_for_not_starting(const std::error_code& error) {
  using enum std::errc;
  if (error == resource_unavailable_try_again) {
    return "there are too many processes or threads, so raise `ulimit -u` or the container's "
           "limit on PIDs";
  }
  if (error == too_many_files_open || error == too_many_files_open_in_system) {
    return "close some files, or raise the limit on descriptors with `ulimit -n`";
  }
  if (error == not_enough_memory) return "free some memory, or raise the job's limit on it";
  if (error == permission_denied || error == operation_not_permitted) {
    return "give it the execute bit with `chmod +x`, and check that its file system is not "
           "mounted noexec and that no security policy forbids starting programs";
  }
  if (error == no_such_file_or_directory || error == executable_format_error) {
    return "the file is missing or damaged, so reinstall ds-jit";
  }
  return "remove that cause, or compile the kernels elsewhere with `ds-jit prewarm`";
}

// Counts the time for which the compiler could run. A long gap between two polls means that the job
// was suspended, or that a signal handler was at work.
class RunningTime {
 public:
  std::chrono::steady_clock::duration poll() {
    const auto now = std::chrono::steady_clock::now();
    return total_ += std::min<std::chrono::steady_clock::duration>(now - std::exchange(last_, now),
                                                                   std::chrono::seconds(1));
  }

 private:
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
  std::chrono::steady_clock::duration total_{};
};

}  // namespace

platform::ProcessResult CompilerProcess::run(const std::vector<std::string>& arguments,
                                             std::string_view input) const {
  const platform::ForkGuard::Suspension while_compiling;
  RunningTime running;
  std::exception_ptr interrupt;
  const auto should_stop = [&] {
    try {
      check_interrupt();
    } catch (const std::exception&) {
      interrupt = std::current_exception();
    }
    return interrupt || running.poll() >= time_limit;
  };

  platform::ProcessResult result;
  try {
    result = platform::run_process(executable, arguments, input, should_stop, setup);
  } catch (const std::system_error& error) {
    fail<UnavailableError>("cannot start the compiler {} ({}); {}", to_utf8(executable),
                           error.what(), remedy_for_not_starting(error.code()));
  }
  if (interrupt) std::rethrow_exception(interrupt);

  using End = platform::ProcessResult::End;
  if (result.end == End::kStopped) {
    result.errors += format_text("The compiler was stopped after {} s; simplify the kernel.",
                                 std::chrono::duration<double>(time_limit).count());
  } else if (result.end == End::kCrashed || contains(result.errors, "out of memory")) {
    result.errors += format_text(
        "The compiler crashed, was killed or needed more than {} GiB; simplify the kernel.",
        setup.memory_bytes >> 30);
  }
  return result;
}

std::string pack_files(const Files& files) {
  std::string packed;
  for (const auto& [name, text] : files) {
    packed.append(format_text("{}:{}{}:", name.size(), name, text.size())).append(text);
  }
  return packed;
}

Files unpack_files(std::string_view packed) {
  const auto next = [&] {
    const size_t colon = packed.find(':');
    const std::string_view field =
        packed.substr(colon + 1, parse_number<size_t>(packed.substr(0, colon)).value());
    packed.remove_prefix(colon + 1 + field.size());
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
