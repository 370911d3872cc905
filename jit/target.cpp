#include "jit/target.h"

#include <cpuid.h>

#include <algorithm>

#include "base/format.h"
#include "base/text.h"
#include "platform/environment.h"

namespace ds_jit::jit {
namespace {

using Kind = Target::Kind;

constexpr int kPtxPenalty = 1000;  // The driver has to compile PTX, so any cubin beats it.

bool strip_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

struct CpuLeaf {
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;

  explicit CpuLeaf(unsigned number) { __get_cpuid_count(number, 0, &eax, &ebx, &ecx, &edx); }
};

bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

// With zig's runtime, __builtin_cpu_supports denies every level.
int detect_x86_level() {
  static const CpuLeaf basic(1);
  static const CpuLeaf later(7);
  static const CpuLeaf extended(0x80000001);
  if (!has_all(basic.ecx,
               bit_SSE3 | bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT | bit_CMPXCHG16B) ||
      !has_all(extended.ecx, bit_LAHF_LM)) {
    return 1;
  }
  if (!has_all(basic.ecx, bit_AVX | bit_FMA | bit_F16C | bit_MOVBE | bit_OSXSAVE) ||
      !has_all(later.ebx, bit_AVX2 | bit_BMI | bit_BMI2) || !has_all(extended.ecx, bit_LZCNT)) {
    return 2;
  }

  // The system must also save the wider registers.
  constexpr unsigned kAvxState = 0x06;
  constexpr unsigned kAvx512State = 0xe6;
  unsigned saved = 0;
  asm volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
  if (!has_all(saved, kAvxState)) return 2;
  constexpr unsigned kAvx512 =
      bit_AVX512F | bit_AVX512BW | bit_AVX512CD | bit_AVX512DQ | bit_AVX512VL;
  return has_all(later.ebx, kAvx512) && has_all(saved, kAvx512State) ? 4 : 3;
}

}  // namespace

std::string Target::name() const {
  if (kind == Kind::kX86) return level == 1 ? "x86-64" : format_text("x86-64-v{}", level);
  return format_text("{}_{}{}", kind == Kind::kCubin ? "sm" : "compute", level,
                     std::string_view(&suffix, suffix == 0 ? 0 : 1));
}

std::optional<Target> Target::from_name(std::string_view name) {
  Target target;
  if (name == "x86-64") return target;
  if (strip_prefix(name, "x86-64-v")) {
    target.level = parse_number<int>(name).value_or(0);
    return target.level >= 1 && target.level <= 4 ? std::optional(target) : std::nullopt;
  }
  if (strip_prefix(name, "sm_")) {
    target.kind = Kind::kCubin;
  } else if (strip_prefix(name, "compute_")) {
    target.kind = Kind::kPtx;
  } else {
    return std::nullopt;
  }
  if (name.ends_with('a') || name.ends_with('f')) {
    target.suffix = name.back();
    name.remove_suffix(1);
  }
  target.level = parse_number<int>(name).value_or(0);
  return target.level >= 30 && target.level < kPtxPenalty ? std::optional(target) : std::nullopt;
}

std::string CudaVersion::text() const { return format_text("{}.{}", major, minor); }

std::string CudaVersion::compiler_name() const { return "nvrtc-" + text(); }

std::optional<CudaVersion> CudaVersion::from_compiler_name(std::string_view name) {
  if (!strip_prefix(name, "nvrtc-") && !strip_prefix(name, "ptxas-")) return std::nullopt;
  const auto parts = split(name, ".");
  if (parts.size() != 2) return std::nullopt;
  const auto major = parse_number<int>(parts[0]);
  const auto minor = parse_number<int>(parts[1]);
  if (!major || !minor) return std::nullopt;
  return CudaVersion{.major = *major, .minor = *minor};
}

Machine Machine::this_cpu() {
  Target target{.level = detect_x86_level()};
  // Lets the tests and benchmarks run an older CPU's code.
  if (const auto cap = Target::from_name(platform::environment_variable("_DS_JIT_CPU"))) {
    target.level = std::min(target.level, cap->level);
  }
  return {.target = target};
}

std::optional<int> Machine::distance(const Target& binary, std::string_view compiler) const {
  const int levels_behind = target.level - binary.level;
  if (binary.backend() != target.backend() || levels_behind < 0) return std::nullopt;
  if (binary.kind == Kind::kX86) return levels_behind;

  const auto built_by = CudaVersion::from_compiler_name(compiler);
  if (!built_by) return std::nullopt;
  // A driver runs the cubins of its whole major release, but no PTX that is newer than itself.
  const bool is_ptx = binary.kind == Kind::kPtx;
  if (is_ptx ? *built_by > driver : built_by->major > driver.major) return std::nullopt;

  const bool same_family = binary.level / 10 == target.level / 10;
  if (binary.suffix == 'a' && levels_behind != 0) return std::nullopt;
  if (!same_family && (!is_ptx || binary.suffix == 'f')) return std::nullopt;
  // Jetson Orin shares a major number with desktop GPUs, but not their machine code.
  if (!is_ptx && levels_behind != 0 && (target.level == 87 || binary.level == 87)) {
    return std::nullopt;
  }
  return levels_behind + (is_ptx ? kPtxPenalty : 0);
}

}  // namespace ds_jit::jit
