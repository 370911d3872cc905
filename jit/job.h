// Describes one kernel to compile, and the interface that both compilers implement.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "jit/source.h"
#include "jit/target.h"

namespace ds_jit::jit {

enum class Style : std::uint8_t {
  kPortable,  // A DS_JIT_KERNEL: runs once per index, on either back end.
  kPlain,     // A __global__ function.
  kCModule,   // A Python module. See c_module.h.
  kForeign,   // A higher layer compiles it. Its glue is a comment that says what it is.
};

class Compiler;

struct CompilerChoice {
  std::shared_ptr<const Compiler> compiler;
  Target target;
};

// Throws if the user has asked to stop. Called now and then during a long wait.
using CheckInterrupt = std::function<void()>;

using ChooseCompiler = std::function<CompilerChoice(const Machine&, const CheckInterrupt&)>;

// Everything that decides a kernel's binary, apart from the target and the compiler.
struct Job {
  Style style = Style::kPortable;
  Backend backend = Backend::kCpu;
  Source source;       // With ds_jit's own headers and flags added.
  std::string kernel;  // "ns::scale<float>"
  std::string glue;    // Generated code after the source. It defines the entry point and signature.
  ChooseCompiler own_compiler;  // For a foreign job, unless it was read from a cache.

  static Job make(Source source, std::string kernel, Style style, Backend backend);

  // A cache keeps the glue, and not the style.
  static Style style_of(std::string_view glue, const std::string& kernel);

  // Rebuilds the job as this release would make it from the same program, for either back end. The
  // original may come from another release's cache entry.
  [[nodiscard]] Job remade_for(Backend wanted) const;

  [[nodiscard]] std::string translation_unit() const;
};

// The names that the glue defines.
inline constexpr const char* kEntryName = "ds_jit_entry";
inline constexpr const char* kSignatureName = "ds_jit_signature";

struct Binary {
  std::string symbol;     // Of the entry point.
  std::string signature;  // For parse_signature.
  std::string bytes;      // An ELF object, a cubin or PTX.
};

class Compiler {
 public:
  virtual ~Compiler() = default;

  [[nodiscard]] virtual std::string name() const = 0;  // "clang-22.1.0"

  // Throws CompileError with the diagnostics. May run on several threads at once.
  [[nodiscard]] virtual Binary compile(const Job& job, const Target& target) const = 0;
};

[[noreturn]] void fail_to_compile(const Job& job, const Target& target, std::string_view log);

}  // namespace ds_jit::jit
