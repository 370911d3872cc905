#include "jit/nvrtc_library.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "jit/properties.h"
#include "jit/signature.h"
#include "platform/files.h"
#include "platform/library.h"

namespace ds_jit::jit {

namespace fs = std::filesystem;

class NvrtcLibrary::Program {
 public:
  Program(const NvrtcApi& api, const std::string& source, const Files& headers,
          const std::string& path)
      : api_(api) {
    std::vector<const char*> names;
    std::vector<const char*> texts;
    for (const auto& [name, text] : headers) {
      names.push_back(name.c_str());
      texts.push_back(text.c_str());
    }
    check(api_.nvrtcCreateProgram(&handle_, source.c_str(), path.c_str(),
                                  static_cast<int>(names.size()), texts.data(), names.data()));
  }
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program() { api_.nvrtcDestroyProgram(&handle_); }

  void request_name(const std::string& expression) {
    check(api_.nvrtcAddNameExpression(handle_, expression.c_str()));
  }

  [[nodiscard]] std::string mangled_name(const std::string& expression) const {
    const char* name = nullptr;
    check(api_.nvrtcGetLoweredName(handle_, expression.c_str(), &name));
    return name;
  }

  int compile(const std::vector<std::string>& options) {
    std::vector<const char*> texts(options.size());
    std::ranges::transform(options, texts.begin(), [](const auto& text) { return text.c_str(); });
    return api_.nvrtcCompileProgram(handle_, static_cast<int>(texts.size()), texts.data());
  }

  [[nodiscard]] std::string read(int (*get_size)(void*, size_t*),
                                 int (*get_bytes)(void*, char*)) const {
    size_t size = 0;
    check(get_size(handle_, &size));
    std::string bytes(size, '\0');
    check(get_bytes(handle_, bytes.data()));
    return bytes;
  }

 private:
  void check(int status) const {
    if (status != 0) fail<CompileError>("NVRTC failed with {}", api_.nvrtcGetErrorString(status));
  }

  const NvrtcApi& api_;
  void* handle_ = nullptr;
};

namespace {

// NVRTC opens its builtins by bare name, which finds them only if they are already loaded or on
// the system's search path.
void load_builtins(const fs::path& nvrtc, CudaVersion version) {
  const std::string name = platform::nvrtc_builtins_file_name(version.major, version.minor);
  const fs::path beside = nvrtc.parent_path() / name;
  try {
    platform::Library::open(platform::file_info(beside) ? beside : fs::path(name));
  } catch (const UnavailableError&) {
    fail<UnavailableError>("{} is missing beside it", name);
  }
}

}  // namespace

NvrtcLibrary::NvrtcLibrary(const fs::path& path) : api_(platform::Library::open(path)) {
  api_.nvrtcVersion(&version_.major, &version_.minor);
  load_builtins(path, version_);
  int count = 0;
  api_.nvrtcGetNumSupportedArchs(&count);
  architectures_.resize(static_cast<size_t>(count));
  api_.nvrtcGetSupportedArchs(architectures_.data());
}

Binary NvrtcLibrary::compile(const std::string& source, const Files& headers,
                             const std::vector<std::string>& options, Target::Kind kind,
                             const std::string& path) const {
  const std::string signature = format_text("&ds_jit::detail::described<{}>", kSignatureName);
  Program program(api_, source, headers, path);
  program.request_name(kEntryName);
  program.request_name(signature);
  const int status = program.compile(options);
  std::string log = program.read(api_.nvrtcGetProgramLogSize, api_.nvrtcGetProgramLog);
  std::erase(log, '\0');
  if (status != 0) throw CompileError(trim(log).empty() ? api_.nvrtcGetErrorString(status) : log);

  const std::string symbol = program.mangled_name(kEntryName);
  const std::string ptx = program.read(api_.nvrtcGetPTXSize, api_.nvrtcGetPTX);
  const Properties properties = Properties::of_gpu_kernel(symbol, ptx, log);
  return {.symbol = symbol,
          .signature = extract_signature(program.mangled_name(signature)) + properties.text(),
          .bytes = kind == Target::Kind::kPtx
                       ? ptx
                       : program.read(api_.nvrtcGetCUBINSize, api_.nvrtcGetCUBIN)};
}

}  // namespace ds_jit::jit
