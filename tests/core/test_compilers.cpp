#include <array>
#include <chrono>
#include <cmath>

#include "base/error.h"
#include "jit/clang.h"
#include "jit/nvrtc.h"
#include "runtime/cpu/elf_linker.h"
#include "runtime/cpu/linker.h"
#include "runtime/ops/optimizers/optimizer_step.h"
#include "tests/support/test_host.h"

namespace ds_jit::testing {
namespace {

using doctest::Contains;
using jit::Backend;
using jit::Style;

jit::Target target(const char* name) { return jit::Target::from_name(name).value(); }

jit::Nvrtc::Setup nvrtc_setup() { return {.process = {NVRTC_EXECUTABLE}}; }

jit::Job portable(const char* text, Backend backend = Backend::kCpu) {
  return kernel_from(text, "k").job(Style::kPortable, backend);
}

std::vector<std::string> parameter_types(const jit::Binary& binary) {
  std::vector<std::string> names;
  for (const auto& parameter : jit::parse_signature(binary.signature)) {
    names.push_back(jit::type_name(parameter));
  }
  return names;
}

TEST_CASE("both compilers describe a kernel's parameters alike") {
  const char* text = R"(#include <ds_jit/kernel.h>
    using Weights = const ds_jit::bfloat16* __restrict__;
    struct Pair { int a, b; };
    DS_JIT_KERNEL k(int64_t, bool, char, unsigned short, const int, uint64_t, double, Weights,
                    ds_jit::span<ds_jit::half>, ds_jit::span<const uint8_t>, void*, const Pair&) {})";
  const std::vector<std::string> expected{"int64_t",
                                          "bool",
                                          "int8_t",
                                          "uint16_t",
                                          "int32_t",
                                          "uint64_t",
                                          "double",
                                          "const ds_jit::bfloat16*",
                                          "ds_jit::span<ds_jit::half>",
                                          "ds_jit::span<const uint8_t>",
                                          "void*",
                                          "struct"};
  CHECK(parameter_types(jit::Clang({CLANG_EXECUTABLE}).compile(portable(text), target("x86-64"))) ==
        expected);
  CHECK(parameter_types(jit::Nvrtc(real_nvrtc(), nvrtc_setup())
                            .compile(portable(text, Backend::kCuda), target("sm_80"))) == expected);
}

TEST_CASE("GPU Adam moves 16 bytes at a time, and keeps its table out of local memory") {
  const jit::Nvrtc nvrtc(real_nvrtc(), nvrtc_setup());
  for (const auto* variant : runtime::fused_adam_op.kernels(Backend::kCuda)) {
    const jit::Job job = variant->job();
    CAPTURE(job.kernel);
    const std::string ptx = nvrtc.compile(job, target("compute_90")).bytes;
    const auto count = [&](std::string_view word) {
      int found = 0;
      for (size_t at = 0; (at = ptx.find(word, at)) != std::string::npos; ++at) ++found;
      return found;
    };
    CHECK(count("ld.global.v4") == 4 * optimizers::kPacketsPerThread);
    // One store is for unscaled gradients.
    CHECK(count("st.global.wb.v4") == 4);
    CHECK(count(".local") == 0);
  }
}

TEST_CASE("a batch of a portable kernel can issue its loads before its stores") {
  const jit::Job job = kernel_from(kSaxpy, "saxpy").job(Style::kPortable, Backend::kCuda);
  const std::string ptx =
      jit::Nvrtc(real_nvrtc(), nvrtc_setup()).compile(job, target("compute_90")).bytes;
  // ptxas moves a read-only load past any store, and the others are at known distances.
  CHECK(ptx.find("ld.global.nc") != std::string::npos);
}

TEST_CASE("every shipped kernel compiles for every target") {
  const jit::Clang clang({CLANG_EXECUTABLE});
  for (const auto* variant : runtime::cpu_adam_op.kernels(Backend::kCpu)) {
    const jit::Job job = variant->job();
    for (const char* name : {"x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4"}) {
      const jit::Binary binary = clang.compile(job, target(name));
      CHECK(runtime::cpu::link(jit::ElfObject(binary.bytes))->address_of(binary.symbol) != nullptr);
    }
  }
  const jit::Nvrtc nvrtc(real_nvrtc(), nvrtc_setup());
  for (const auto* variant : runtime::fused_adam_op.kernels(Backend::kCuda)) {
    const jit::Job job = variant->job();
    for (const int level : nvrtc.architectures()) {
      const auto binary = nvrtc.compile(job, {.kind = jit::Target::Kind::kCubin, .level = level});
      CHECK(binary.bytes.find(binary.symbol) != std::string::npos);
    }
  }
}

TEST_CASE("an error shows the user's file and line, whatever the defines") {
  auto source = std::make_shared<jit::Source>(jit::Source{
      .name = "my \"file\".cpp",
      .text = "#include <ds_jit/kernel.h>\nDS_JIT_KERNEL k(int64_t i, T* x) { x[i] = nope; }",
      .defines = {{"T", "float"}, {"Kernel", "1"}}});
  const runtime::Kernel kernel(source, "k");
  CHECK_THROWS_WITH_AS(
      std::ignore =
          jit::Clang({CLANG_EXECUTABLE}).compile(kernel.job(Style::kPortable, Backend::kCpu), {}),
      Contains("my \"file\".cpp:2:"), CompileError);
  CHECK_THROWS_WITH_AS(
      std::ignore = jit::Nvrtc(real_nvrtc(), nvrtc_setup())
                        .compile(kernel.job(Style::kPortable, Backend::kCuda), target("sm_80")),
      Contains(".cpp(2): error: identifier \"nope\""), CompileError);
}

TEST_CASE("a compiler that crashes, runs away or is missing costs only an exception") {
  const auto compile = [](const jit::Clang& clang, const char* text) {
    std::ignore = clang.compile(portable(text), {});
  };
  CHECK_THROWS_WITH_AS(compile(jit::Clang({CLANG_EXECUTABLE}), "#pragma clang __debug crash"),
                       Contains("crashed"), CompileError);
  const std::chrono::milliseconds brief(200);
  const char* endless = R"(
    template <int N, class T> struct Tree : Tree<N - 1, T*>, Tree<N - 1, T (*)()> {};
    template <class T> struct Tree<0, T> {};
    Tree<40, int> tree;)";
  CHECK_THROWS_WITH_AS(
      compile(jit::Clang({.executable = CLANG_EXECUTABLE, .time_limit = brief}), endless),
      Contains("stopped after 0.2 s"), CompileError);
  const jit::Nvrtc nvrtc(real_nvrtc(), {{.executable = NVRTC_EXECUTABLE, .time_limit = brief}});
  CHECK_THROWS_WITH_AS(
      std::ignore = nvrtc.compile(portable(endless, Backend::kCuda), target("sm_80")),
      Contains("stopped after 0.2 s"), CompileError);
  CHECK_THROWS_WITH_AS(compile(jit::Clang({"/nowhere/ds-jit-clang"}), ""), Contains("reinstall"),
                       UnavailableError);
}

TEST_CASE("a file that is no NVRTC is named, and the next one is tried") {
  const std::vector<fs::path> libraries{"libm.so.6", "/nowhere/libnvrtc.so.12", real_nvrtc()};
  CHECK(jit::choose_nvrtc(libraries, nvrtc_setup(), target("sm_80")).compiler->path() ==
        real_nvrtc());
  CHECK_THROWS_WITH_AS(jit::choose_nvrtc(libraries, nvrtc_setup(), target("sm_31")),
                       Contains("no NVRTC here knows sm_31; choose from"),
                       jit::UnknownArchitectureError);
  CHECK_THROWS_WITH_AS(
      jit::choose_nvrtc(std::span(libraries).first(2), nvrtc_setup(), target("sm_80")),
      Contains("Tried libm.so.6: it lacks the function nvrtcVersion"), UnavailableError);
}

TEST_CASE("Windows' route, a stock Clang and our own linker, handles every kind of reference") {
  const char* text = R"(#include <ds_jit/kernel.h>
    inline int calls;
    int start = 40;
    __attribute__((noinline)) float twice(float x) { return 2 * x; }
    float (*volatile steps[])(float) = {twice, expf};
    DS_JIT_KERNEL k(int64_t i, float* x) {
      x[i] = steps[i % 2](x[i]) + twice(logf(x[i])) + start + ++calls;
    })";
  const jit::Binary binary = jit::Clang({STOCK_CLANG}).compile(portable(text), target("x86-64"));
  std::array<float, 2> values{1, 2};
  float* address = values.data();
  std::array<void*, 1> arguments{static_cast<void*>(&address)};
  const auto module = runtime::cpu::link_elf(jit::ElfObject(binary.bytes));
  reinterpret_cast<runtime::cpu::EntryPoint>(module->address_of(binary.symbol))(0, 2,
                                                                                arguments.data());
  CHECK(values[0] == 43);
  CHECK(values[1] == doctest::Approx(std::exp(2) + (2 * std::log(2)) + 42));
}

TEST_CASE("junk is no object") { CHECK_THROWS_AS(jit::ElfObject("not an object"), CompileError); }

}  // namespace
}  // namespace ds_jit::testing
