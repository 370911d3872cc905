#include <poll.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <optional>

#include "platform/descriptor_posix.h"
#include "platform/environment.h"
#include "platform/process.h"

namespace ds_jit::platform {
namespace {

constexpr const char* kParentVariable = "_DS_JIT_PARENT";

int forks = 0;
[[maybe_unused]] const int counting_forks = ::pthread_atfork(nullptr, nullptr, [] { ++forks; });

// One of a child's standard streams. A socket, since writing to a dead child's pipe raises SIGPIPE.
struct Channel {
  Channel() {
    std::array<int, 2> ends{};
    if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) fail_with(errno);
    ours.reset(ends[0]);
    theirs.reset(ends[1]);
  }

  void send(std::string_view& pending) {
    const ssize_t count =
        ::send(ours.get(), pending.data(), pending.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (count > 0) pending.remove_prefix(static_cast<size_t>(count));
    if (pending.empty() || (count < 0 && errno != EAGAIN && errno != EINTR)) {
      ::shutdown(ours.get(), SHUT_WR);  // Closing is not enough if another thread has forked.
      ours.reset();
    }
  }

  void receive(std::string& received) {
    std::array<char, 16384> buffer;
    const ssize_t count = ::read(ours.get(), buffer.data(), buffer.size());
    if (count > 0) {
      received.append(buffer.data(), static_cast<size_t>(count));
    } else if (count == 0 || errno != EINTR) {
      ours.reset();
    }
  }

  Descriptor ours;
  Descriptor theirs;
};

std::vector<char*> null_terminated(std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1);
  for (size_t i = 0; i < texts.size(); ++i) pointers[i] = texts[i].data();
  return pointers;
}

std::vector<std::string> environment_for_child() {
  std::vector variables{std::string(kParentVariable) + '=' + std::to_string(::getpid())};
  for (char** each = environ; each != nullptr && *each != nullptr; ++each) {
    variables.emplace_back(*each);
  }
  return variables;
}

class Child {
 public:
  using End = ProcessResult::End;

  Child(const std::filesystem::path& program, std::vector<std::string> arguments,
        rlim_t memory_bytes) {
    arguments.insert(arguments.begin(), program.string());
    std::vector<std::string> variables = environment_for_child();

    posix_spawn_file_actions_t actions;
    ::posix_spawn_file_actions_init(&actions);
    for (int stream = 0; const Channel& channel : channels_) {
      ::posix_spawn_file_actions_adddup2(&actions, channel.theirs.get(), stream++);
    }
    // Blocked from its first instruction. A fault of its own still ends it, as SIGKILL does.
    sigset_t all_signals;
    ::sigfillset(&all_signals);
    posix_spawnattr_t attributes;
    ::posix_spawnattr_init(&attributes);
    ::posix_spawnattr_setsigmask(&attributes, &all_signals);
    ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);

    const int error =
        ::posix_spawn(&id_, program.c_str(), &actions, &attributes,
                      null_terminated(arguments).data(), null_terminated(variables).data());
    ::posix_spawnattr_destroy(&attributes);
    ::posix_spawn_file_actions_destroy(&actions);
    if (error != 0) fail_with(error);
    const rlimit memory{.rlim_cur = memory_bytes, .rlim_max = memory_bytes};
    ::prlimit(id_, RLIMIT_AS, &memory, nullptr);
    for (Channel& channel : channels_) channel.theirs.reset();
  }

  // Nothing if `should_stop` forked and this is the new process, which must leave the child to its
  // real parent.
  std::optional<ProcessResult> run(std::string_view input,
                                   const std::function<bool()>& should_stop) {
    const pid_t parent = ::getpid();
    auto next_poll = std::chrono::steady_clock::now() + kPollInterval;
    while (is_talking()) {
      exchange(input, kPollInterval);
      if (std::chrono::steady_clock::now() < next_poll) continue;
      const bool stops = should_stop();
      if (::getpid() != parent) {
        return stops ? std::optional(ProcessResult{.end = End::kStopped}) : std::nullopt;
      }
      if (stops) return stop();
      // Its streams stay open after it ends, if another thread forked while it was being started.
      if (reap(WNOHANG)) {
        while (exchange(input, {})) continue;
        return finished();
      }
      next_poll = std::chrono::steady_clock::now() + kPollInterval;
    }
    reap(0);
    return finished();
  }

 private:
  [[nodiscard]] bool is_talking() const {
    return channels_[1].ours.get() >= 0 || channels_[2].ours.get() >= 0;
  }

  // False if no stream was ready in time.
  bool exchange(std::string_view& input, std::chrono::milliseconds patience) {
    auto& [in, out, err] = channels_;
    std::array<pollfd, 3> ready{{{.fd = in.ours.get(), .events = POLLOUT},
                                 {.fd = out.ours.get(), .events = POLLIN},
                                 {.fd = err.ours.get(), .events = POLLIN}}};
    const int count = ::poll(ready.data(), ready.size(), static_cast<int>(patience.count()));
    if (count <= 0) return count < 0 && errno == EINTR;
    if (ready[0].revents != 0) in.send(input);
    if (ready[1].revents != 0) out.receive(result_.output);
    if (ready[2].revents != 0) err.receive(result_.errors);
    return true;
  }

  // Whether it has ended. A parent that ignores SIGCHLD, or reaps all its children itself, leaves
  // no status to be learned.
  bool reap(int options) {
    int status = 0;
    pid_t reaped = 0;
    while ((reaped = ::waitpid(id_, &status, options)) < 0 && errno == EINTR) continue;
    if (reaped > 0) status_ = status;
    return reaped != 0;
  }

  ProcessResult stop() {
    if (!reap(WNOHANG)) {
      ::kill(id_, SIGKILL);
      reap(0);
    }
    result_.end = End::kStopped;
    return std::move(result_);
  }

  ProcessResult finished() {
    if (!status_) {
      result_.end = result_.output.empty() ? End::kFailed : End::kSucceeded;
    } else if (WIFSIGNALED(*status_)) {
      result_.end = End::kCrashed;
    } else {
      result_.end = WEXITSTATUS(*status_) == 0 ? End::kSucceeded : End::kFailed;
    }
    return std::move(result_);
  }

  std::array<Channel, 3> channels_;
  pid_t id_ = 0;
  std::optional<int> status_;
  ProcessResult result_;
};

}  // namespace

std::filesystem::path path_for_child(const std::filesystem::path& file) { return file; }

ProcessResult run_process(const std::filesystem::path& program,
                          const std::vector<std::string>& arguments, std::string_view input,
                          const std::function<bool()>& should_stop, const ProcessSetup& setup) {
  for (;;) {
    if (auto result = Child(program, arguments, setup.memory_bytes).run(input, should_stop))
      return std::move(*result);
  }
}

void become_child() {
  // The signal comes when the parent's thread ends, and that thread waits for this process.
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  const std::string parent = environment_variable(kParentVariable);
  const bool died_already = !parent.empty() && parent != std::to_string(::getppid());
  if (died_already) std::_Exit(1);

  const rlimit no_core{};
  ::setrlimit(RLIMIT_CORE, &no_core);
}

std::uint64_t process_id() { return ::getpid(); }

int fork_count() { return forks; }

}  // namespace ds_jit::platform
