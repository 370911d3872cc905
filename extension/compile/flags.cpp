#include "extension/compile/flags.h"

#include <algorithm>
#include <array>
#include <optional>

#include "base/error.h"
#include "base/format.h"
#include "base/text.h"
#include "jit/clang.h"

namespace ds_jit::extension {
namespace {

constexpr std::string_view kEveryPass =
    "-fgnuc-version=4.2.1 -fcxx-exceptions -fexceptions -mrelocation-model pic -pic-level 2 "
    "-ferror-limit 3 -ftemplate-backtrace-limit=4 -fmacro-backtrace-limit=2 -fshow-overloads=best "
    // torch does not optimise unless it is asked to, which hides a missing return.
    "-fno-strict-return "
    // GCC only warns of these.
    "-Wno-c++11-narrowing -Wno-register -Wno-missing-template-arg-list-after-template-kw "
    "-Wno-invalid-specialization -Wno-reserved-user-defined-literal";

// Those that decide the binary interface must agree with guest/library.cmake. Sums are not fused
// with products, since torch's build, for plain x86-64, has no such instruction.
constexpr std::string_view kHostPass =
    "-triple x86_64-unknown-linux-musl -O2 -vectorize-loops -vectorize-slp -funroll-loops "
    "-ffp-contract=off -funwind-tables=2 -femulated-tls -mconstructor-aliases -disable-red-zone "
    "-fstack-clash-protection -fregister-global-dtors-with-atexit "
    // Without it, LLVM spills vectors to unaligned slots.
    "-mframe-pointer=all "
    // `f(i++, i++)` is refused, since GCC may also read a variable after it has been changed.
    // -w would hide that. The other three are errors unless they are switched off.
    "-Wno-everything -Werror=unsequenced -Werror=non-pod-varargs -Werror=return-mismatch "
    "-Werror=address-of-temporary";

// torch builds for plain x86-64, and libraries such as Eigen choose their layouts by these.
constexpr std::string_view kMacrosOfNewerCpus =
    "SSE3 SSSE3 SSE4_1 SSE4_2 POPCNT AVX AVX2 BMI BMI2 F16C FMA LZCNT AVX512F AVX512BW AVX512CD "
    "AVX512DQ AVX512VL";

constexpr std::string_view kBothCudaPasses =
    "-x cuda -target-sdk-version=12.9 -fcuda-allow-variadic-functions -fgpu-defer-diag "
    "-isystem /library/cuda/cuda_wrappers -isystem /library/cuda "
    // As nvcc does, it lets a static definition follow a declaration that is not static.
    "-fms-extensions";

constexpr std::string_view kDevicePass =
    "-fcuda-is-device -aux-triple x86_64-unknown-linux-musl -aux-target-cpu x86-64 -w "
    "-disable-llvm-passes -fno-threadsafe-statics "
    // Kernels cast pointers freely and shuffle registers that some lanes never set, and nvcc lets
    // them.
    "-relaxed-aliasing -no-enable-noundef-analysis "
    // See casts.h.
    "-fno-strict-float-cast-overflow";

constexpr std::string_view kEveryDeviceStep =
    "-triple nvptx64-nvidia-cuda -target-feature +ptx88 -O3 -funroll-loops "
    "-fcuda-short-ptr -mllvm --nvptx-short-ptr";

// nvcc inlines nearly everything, and a call that stays spills its arguments. Clang's own driver
// also lets stores merge into a memset, which the back end then writes a byte at a time.
constexpr std::string_view kOptimiser =
    "-x ir -S -w -vectorize-loops -vectorize-slp -mllvm -inline-threshold=10000 "
    // An array stays in registers only if every loop over it is unrolled in full.
    "-mllvm -unroll-threshold=900 "
    // It moves sums into later branches, away from their loads, which then all hold registers at
    // once. A kernel of 32 registers took 160, and so could not be launched with 512 threads.
    "-mllvm -disable-machine-sink "
    // It takes a vector's load apart, and inline assembly then keeps the parts from being joined.
    "-mllvm -disable-vector-combine "
    // Each counter that it adds to a loop takes a register, and the loop gets no shorter.
    "-mllvm -disable-lsr "
    // It copies what lies between two tests of one condition into both branches. A warp's lanes
    // would run that apart, and kernels such as nvdiffrast's rely on their running it together.
    "-mllvm -simplifycfg-max-small-block-size=-1 "
    // The GPU has no library to convert between __int128 and floating point.
    "-mllvm -expand-fp-convert-bits=64";

constexpr std::array kArchitectures{50, 52, 53, 60, 61,  62,  70,  72,  75, 80,
                                    86, 87, 89, 90, 100, 101, 103, 120, 121};

void append(Options& options, std::string_view words) {
  std::ranges::move(split(words, " "), std::back_inserter(options));
}

Options values_of(const Options& options, std::string_view prefix) {
  Options values;
  for (const std::string& option : options) {
    if (option.starts_with(prefix)) values.push_back(option.substr(prefix.size()));
  }
  return values;
}

bool has(const Options& options, std::string_view option) {
  return std::ranges::count(options, option) > 0;
}

// nvcc's choices, in which a flag of its own prevails over --use_fast_math.
struct Arithmetic {
  explicit Arithmetic(const Options& options) : is_fast(has(options, "--use_fast_math")) {
    const auto choice = [&](std::string_view prefix, bool otherwise) {
      const Options given = values_of(options, prefix);
      return given.empty() ? otherwise : given.back() == "true" || given.back() == "1";
    };
    flushes_denormals = choice("--ftz=", is_fast);
    fuses = choice("--fmad=", true);
    divides_exactly = choice("--prec-div=", !is_fast);
    takes_exact_roots = choice("--prec-sqrt=", !is_fast);
  }

  bool is_fast, flushes_denormals, fuses, divides_exactly, takes_exact_roots;
};

std::string processor_of(jit::Target target) {
  target.kind = jit::Target::Kind::kCubin;
  return target.name();
}

Options device_step_flags(const Options& options, const jit::Target& target) {
  const Arithmetic arithmetic(options);
  Options flags{"-target-cpu", processor_of(target),
                arithmetic.fuses ? "-ffp-contract=fast" : "-ffp-contract=off"};
  append(flags, kEveryDeviceStep);
  if (arithmetic.flushes_denormals) flags.emplace_back("-fdenormal-fp-math-f32=preserve-sign");
  return flags;
}

Options host_flags(const Pass& pass) {
  const Options& options = pass.source.options;
  Options flags;
  append(flags, kHostPass);
  flags.emplace_back(jit::kArgumentsFromTheRight);
  // Code that GCC has never optimised may also rely on sums that wrap round.
  if (has(options, "-relaxed-aliasing")) flags.emplace_back("-fwrapv");
  if (pass.is_cuda) {  // The device's pass must see the same macros, on any machine.
    append(flags, "-target-cpu x86-64 -aux-triple nvptx64-nvidia-cuda");
    return flags;
  }
  flags.insert(flags.end(), {"-target-cpu", pass.target.name()});
  if (values_of(options, "-m").empty()) {
    for (const std::string& name : split(kMacrosOfNewerCpus, " ")) {
      flags.push_back(format_text("-U__{}__", name));
    }
  }
  return flags;
}

void add_authors_options(const Pass& pass, bool is_for_gpu, Options& flags) {
  for (const std::string& option : pass.source.options) {
    if (option.starts_with("--") || option.starts_with("-std=") || option == "-march=native") {
      continue;
    }
    if (option == "-fopenmp") {  // With GCC's version, which nvcc's pass for the device sees too.
      append(flags, "-U_OPENMP -D_OPENMP=201511");
      if (is_for_gpu) continue;
    }
    if (!option.starts_with("-m")) {
      flags.push_back(option);
      continue;
    }
    flags.emplace_back(is_for_gpu ? "-aux-target-feature" : "-target-feature");  // As in -mavx2.
    flags.push_back(option.starts_with("-mno-") ? option.substr(4) : "+" + option.substr(2));
  }
}

std::vector<jit::Target> named_targets(const Options& options) {
  std::vector<jit::Target> targets;
  for (const std::string& name : values_of(options, "--architecture=")) {
    if (const auto target = jit::Target::from_name(name)) targets.push_back(*target);
  }
  return targets;
}

}  // namespace

Options front_end_flags(const Pass& pass) {
  const Options& options = pass.source.options;
  const bool is_for_gpu = pass.target.backend() == jit::Backend::kCuda;
  Options flags = is_for_gpu ? device_step_flags(options, pass.target) : host_flags(pass);
  append(flags, kEveryPass);
  if (is_for_gpu) append(flags, kDevicePass);
  if (pass.is_cuda) {
    append(flags, kBothCudaPasses);
    if (Arithmetic(options).is_fast) flags.emplace_back("-fgpu-approx-transcendentals");
    if (has(options, kRelocatableOption)) flags.emplace_back("-fgpu-rdc");
    if (has(options, "--default-stream=per-thread")) {
      append(flags, "-fgpu-default-stream=per-thread -DCUDA_API_PER_THREAD_DEFAULT_STREAM");
    }
  }
  flags.push_back(pass.standard);
  add_authors_options(pass, is_for_gpu, flags);
  return flags;
}

Options assembler_flags(const Options& options, const jit::Target& target) {
  Options flags = device_step_flags(options, target);
  append(flags, "-x ir -emit-llvm-bc -disable-llvm-passes");
  return flags;
}

Options optimiser_flags(const Options& options, const jit::Target& target) {
  const Arithmetic arithmetic(options);
  Options flags = device_step_flags(options, target);
  append(flags, kOptimiser);
  // The back end has three divisions: approximate, approximate over the full range, and exact.
  const int inexact_division = arithmetic.is_fast ? 0 : 1;
  append(flags, format_text("-mllvm -nvptx-prec-divf32={} -mllvm -nvptx-prec-sqrtf32={:d}",
                            arithmetic.divides_exactly ? 2 : inexact_division,
                            arithmetic.takes_exact_roots));
  // libdevice asks for these, and takes an absent one for false.
  append(flags, format_text("-mllvm -nvvm-reflect-add=__CUDA_PREC_DIV={:d} "
                            "-mllvm -nvvm-reflect-add=__CUDA_PREC_SQRT={:d}",
                            arithmetic.divides_exactly, arithmetic.takes_exact_roots));
  return flags;
}

Options ptxas_flags(const Options& options, const jit::Target& target) {
  Options flags{"-arch=" + processor_of(target), "--disable-warnings"};
  if (!Arithmetic(options).fuses) flags.emplace_back("--fmad=false");
  for (const std::string& count : values_of(options, "--maxrregcount=")) {
    flags.push_back("--maxrregcount=" + count);
  }
  std::ranges::move(values_of(options, "--ptxas-options="), std::back_inserter(flags));
  return flags;
}

jit::Target target_for_gpu(const Options& options, const jit::Machine& gpu) {
  const std::string compiler = kCudaRelease.compiler_name();
  const auto is_known = [](const jit::Target& target) {
    return std::ranges::count(kArchitectures, target.level) > 0;
  };
  // Whoever names PTX or a suffix wants just that.
  if (gpu.target.kind == jit::Target::Kind::kPtx || gpu.target.suffix != 0) {
    if (is_known(gpu.target)) return gpu.target;
  }
  std::vector<jit::Target> offers = named_targets(options);
  std::erase_if(offers,
                [&](const jit::Target& each) { return each.suffix == 0 || !is_known(each); });
  for (const int level : kArchitectures) {
    offers.push_back({.kind = jit::Target::Kind::kCubin, .level = level});
    offers.push_back({.kind = jit::Target::Kind::kPtx, .level = level});
  }
  std::erase_if(offers, [&](const jit::Target& each) { return !gpu.distance(each, compiler); });
  if (offers.empty()) {
    fail<UnavailableError>(
        "an extension's kernels need a GPU of compute capability 5.0 or later and a driver for "
        "CUDA "
        "12 (525 or later), and this is {} under a CUDA {} driver; update the driver",
        gpu.target.name(), gpu.driver.text());
  }
  return std::ranges::min(offers, {},
                          [&](const auto& each) { return gpu.distance(each, compiler); });
}

int likely_gpu(const Options& options) {
  constexpr int kHopper = 90;
  const std::vector<jit::Target> named = named_targets(options);
  return named.empty() ? kHopper : std::ranges::max(named, {}, &jit::Target::level).level;
}

}  // namespace ds_jit::extension
