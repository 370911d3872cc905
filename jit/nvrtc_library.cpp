#include "jit/nvrtc_library.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "jit/signature.h"
#include "platform/files.h"
#include "platform/library.h"

namespace ds_jit::jit {

namespace fs = std::filesystem;

// Declared here so that building needs no toolkit. Each function returns 0 on success.
struct NvrtcLibrary::Api {
  using Handle = struct NvrtcProgram*;
  using Texts = const char* const*;

  explicit Api(const platform::Library& library) {
    library.require("nvrtcVersion", version);
    library.require("nvrtcGetErrorString", error_string);
    library.require("nvrtcGetNumSupportedArchs", count_architectures);
    library.require("nvrtcGetSupportedArchs", list_architectures);
    library.require("nvrtcCreateProgram", create);
    library.require("nvrtcDestroyProgram", destroy);
    library.require("nvrtcAddNameExpression", add_name);
    library.require("nvrtcGetLoweredName", lowered_name);
    library.require("nvrtcCompileProgram", compile);
    library.require("nvrtcGetProgramLogSize", log.size);
    library.require("nvrtcGetProgramLog", log.copy);
    library.require("nvrtcGetCUBINSize", cubin.size);
    library.require("nvrtcGetCUBIN", cubin.copy);
    library.require("nvrtcGetPTXSize", ptx.size);
    library.require("nvrtcGetPTX", ptx.copy);
  }

  struct Output {
    int (*size)(Handle, size_t*) = nullptr;
    int (*copy)(Handle, char*) = nullptr;
  };

  int (*version)(int*, int*) = nullptr;
  const char* (*error_string)(int) = nullptr;
  int (*count_architectures)(int*) = nullptr;
  int (*list_architectures)(int*) = nullptr;
  int (*create)(Handle*, const char*, const char*, int, Texts, Texts) = nullptr;
  int (*destroy)(Handle*) = nullptr;
  int (*add_name)(Handle, const char*) = nullptr;
  int (*lowered_name)(Handle, const char*, const char**) = nullptr;
  int (*compile)(Handle, int, Texts) = nullptr;
  Output log;
  Output cubin;
  Output ptx;
};

class NvrtcLibrary::Program {
 public:
  Program(const Api& api, const std::string& source, const Files& headers) : api_(api) {
    std::vector<const char*> names;
    std::vector<const char*> texts;
    for (const auto& [name, text] : headers) {
      names.push_back(name.c_str());
      texts.push_back(text.c_str());
    }
    check(api_.create(&handle_, source.c_str(), "ds_jit_main.cu", static_cast<int>(names.size()),
                      texts.data(), names.data()));
  }
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program() { api_.destroy(&handle_); }

  void request_name(const std::string& expression) {
    check(api_.add_name(handle_, expression.c_str()));
  }

  [[nodiscard]] std::string mangled_name(const std::string& expression) const {
    const char* name = nullptr;
    check(api_.lowered_name(handle_, expression.c_str(), &name));
    return name;
  }

  int compile(const std::vector<std::string>& options) {
    std::vector<const char*> texts(options.size());
    std::ranges::transform(options, texts.begin(), [](const auto& text) { return text.c_str(); });
    return api_.compile(handle_, static_cast<int>(texts.size()), texts.data());
  }

  [[nodiscard]] std::string read(const Api::Output& output) const {
    size_t size = 0;
    check(output.size(handle_, &size));
    std::string bytes(size, '\0');
    check(output.copy(handle_, bytes.data()));
    return bytes;
  }

 private:
  void check(int status) const {
    if (status != 0) fail<CompileError>("NVRTC failed with {}", api_.error_string(status));
  }

  const Api& api_;
  Api::Handle handle_ = nullptr;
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

NvrtcLibrary::NvrtcLibrary(const fs::path& path)
    : api_(std::make_unique<Api>(platform::Library::open(path))) {
  api_->version(&version_.major, &version_.minor);
  load_builtins(path, version_);
  int count = 0;
  api_->count_architectures(&count);
  architectures_.resize(static_cast<size_t>(count));
  api_->list_architectures(architectures_.data());
}

NvrtcLibrary::~NvrtcLibrary() = default;

Binary NvrtcLibrary::compile(const std::string& source, const Files& headers,
                             const std::vector<std::string>& options, Target::Kind kind) const {
  const std::string signature = std::format("&ds_jit::detail::described<{}>", kSignatureName);
  Program program(*api_, source, headers);
  program.request_name(kEntryName);
  program.request_name(signature);
  if (const int status = program.compile(options); status != 0) {
    std::string log = program.read(api_->log);
    std::erase(log, '\0');
    throw CompileError(trim(log).empty() ? api_->error_string(status) : log);
  }
  return {.symbol = program.mangled_name(kEntryName),
          .signature = extract_signature(program.mangled_name(signature)),
          .bytes = program.read(kind == Target::Kind::kPtx ? api_->ptx : api_->cubin)};
}

}  // namespace ds_jit::jit
