#include <fcntl.h>
#include <io.h>

#include <array>
#include <thread>

#include "base/text.h"
#include "platform/handle_windows.h"
#include "platform/process.h"

namespace ds_jit::platform {
namespace {

namespace fs = std::filesystem;

void read_all(HANDLE pipe, std::string& received) {
  std::array<char, 16384> buffer;
  DWORD count = 0;
  while (::ReadFile(pipe, buffer.data(), buffer.size(), &count, nullptr) != 0) {
    received.append(buffer.data(), count);
  }
}

struct Pipe {
  Pipe() {
    SECURITY_ATTRIBUTES inheritable{.nLength = sizeof(inheritable), .bInheritHandle = TRUE};
    HANDLE read_end = nullptr;
    HANDLE write_end = nullptr;
    if (::CreatePipe(&read_end, &write_end, &inheritable, 0) == 0) throw last_error();
    read.reset(read_end);
    write.reset(write_end);
  }

  Handle read;
  Handle write;
};

// Quotes so that the child's C runtime splits its command line back into the same text.
std::string quoted(std::string_view argument) {
  std::string result = "\"";
  size_t backslashes = 0;
  for (const char letter : argument) {
    if (letter == '"') result.append(backslashes + 1, '\\');
    backslashes = letter == '\\' ? backslashes + 1 : 0;
    result += letter;
  }
  return result.append(backslashes, '\\') + '"';
}

// The child inherits these three handles only, whatever other threads are starting.
Handle spawn(const fs::path& program, std::vector<std::string> arguments,
             std::array<HANDLE, 3> streams, const fs::path& folder) {
  arguments.insert(arguments.begin(), to_utf8(program));
  std::wstring command_line = path_from_utf8(join(arguments, " ", quoted)).wstring();

  SIZE_T size = 0;
  ::InitializeProcThreadAttributeList(nullptr, 1, 0, &size);
  std::vector<char> attributes(size);
  STARTUPINFOEXW startup{};
  startup.StartupInfo = {.cb = sizeof(startup),
                         .dwFlags = STARTF_USESTDHANDLES,
                         .hStdInput = streams[0],
                         .hStdOutput = streams[1],
                         .hStdError = streams[2]};
  startup.lpAttributeList = reinterpret_cast<LPPROC_THREAD_ATTRIBUTE_LIST>(attributes.data());
  ::InitializeProcThreadAttributeList(startup.lpAttributeList, 1, 0, &size);
  ::UpdateProcThreadAttribute(startup.lpAttributeList, 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST,
                              static_cast<void*>(streams.data()), sizeof(streams), nullptr,
                              nullptr);

  PROCESS_INFORMATION child{};
  const BOOL started =
      ::CreateProcessW(program.c_str(), command_line.data(), nullptr, nullptr, TRUE,
                       CREATE_NO_WINDOW | EXTENDED_STARTUPINFO_PRESENT, nullptr,
                       folder.empty() ? nullptr : folder.c_str(), &startup.StartupInfo, &child);
  const std::system_error error = last_error();
  ::DeleteProcThreadAttributeList(startup.lpAttributeList);
  if (started == 0) throw error;
  ::CloseHandle(child.hThread);
  return Handle(child.hProcess);
}

// Limits its memory, keeps a crash from opening a dialog, and ends it with the returned job.
Handle confine(HANDLE process, size_t memory_bytes) {
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits{};
  limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_PROCESS_MEMORY |
                                            JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION |
                                            JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
  limits.ProcessMemoryLimit = memory_bytes;
  Handle job(::CreateJobObjectW(nullptr, nullptr));
  ::SetInformationJobObject(job.get(), JobObjectExtendedLimitInformation, &limits, sizeof(limits));
  ::AssignProcessToJobObject(job.get(), process);
  return job;
}

}  // namespace

fs::path path_for_child(const fs::path& file) { return file.filename(); }

ProcessResult run_process(const fs::path& program, const std::vector<std::string>& arguments,
                          std::string_view input, const std::function<bool()>& should_stop,
                          const ProcessSetup& setup) {
  Pipe in;
  Pipe out;
  Pipe err;
  const Handle child =
      spawn(program, arguments, {in.read.get(), out.write.get(), err.write.get()}, setup.folder);
  const Handle job = confine(child.get(), setup.memory_bytes);
  in.read.reset();
  out.write.reset();
  err.write.reset();

  ProcessResult result;
  bool stopped = false;
  {
    // Anonymous pipes cannot be polled, so each gets a thread.
    const std::jthread writer([&] {
      write_all(in.write.get(), input);
      in.write.reset();
    });
    const std::jthread output_reader([&] { read_all(out.read.get(), result.output); });
    const std::jthread error_reader([&] { read_all(err.read.get(), result.errors); });
    while (!stopped && ::WaitForSingleObject(child.get(), kPollInterval.count()) == WAIT_TIMEOUT) {
      stopped = should_stop();
    }
    if (stopped) ::TerminateProcess(child.get(), 1);
  }
  DWORD status = 1;
  ::GetExitCodeProcess(child.get(), &status);
  using End = ProcessResult::End;
  if (stopped) {
    result.end = End::kStopped;
  } else if (status == 0) {
    result.end = End::kSucceeded;
  } else {
    constexpr DWORD kFailureOfPtxas = -1;
    result.end = status == 1 || status == kFailureOfPtxas ? End::kFailed : End::kCrashed;
  }
  return result;
}

void become_child() {
  for (const int stream : {0, 1, 2}) ::_setmode(stream, _O_BINARY);
}

std::uint64_t process_id() { return ::GetCurrentProcessId(); }

int fork_count() { return 0; }

}  // namespace ds_jit::platform
