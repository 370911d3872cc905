#include <doctest/doctest.h>

#include "base/error.h"
#include "base/text.h"
#include "jit/target_list.h"

namespace ds_jit::jit {
namespace {

// -1 if the binary cannot run.
int distance(const char* machine, CudaVersion driver, const char* binary, const char* compiler) {
  return Machine{Target::from_name(machine).value(), driver}
      .distance(Target::from_name(binary).value(), compiler)
      .value_or(-1);
}

TEST_CASE("target names go both ways, and others are refused") {
  for (const char* name : {"x86-64", "x86-64-v4", "sm_61", "sm_90a", "sm_100f", "compute_120"}) {
    CHECK(Target::from_name(name).value().name() == name);
  }
  for (const char* name :
       {"", "native", "x86-64-v5", "sm_", "sm_8", "sm_-80", "sm_80x", "gfx942"}) {
    CHECK_FALSE(Target::from_name(name).has_value());
  }
}

TEST_CASE("lists of targets are read as people write them") {
  const auto names = [](const std::vector<Target>& targets) {
    return join(targets, " ", &Target::name);
  };
  CHECK(names(parse_gpu_targets("8.0, 80;sm_80 SM80")) == "sm_80");
  CHECK(names(parse_gpu_targets(" '9.0a;8.6+PTX'\r\n")) == "sm_90a sm_86 compute_86");
  CHECK(names(parse_gpu_targets("10.0f,120,compute_75")) == "sm_100f sm_120 compute_75");
  CHECK(names(parse_gpu_targets("Turing")) == "sm_75 compute_75");
  CHECK(names(parse_gpu_targets("Ampere+Tegra+PTX;Ada+PTX")) ==
        "sm_87 compute_87 sm_89 compute_89");
  CHECK(names(parse_cpu_targets("x86_64_v3, AVX2 v4")) == "x86-64-v3 x86-64-v4");
  CHECK(parse_cpu_targets("all").size() == 4);
  for (const char* wrong : {"8", "8.", "8.00", "8.0.0", "8.0a", "9.0f", "+PTX", "-80", "gfx90a"}) {
    CAPTURE(wrong);
    CHECK_THROWS_AS(parse_gpu_targets(wrong), ValueError);
  }
  CHECK_THROWS_AS(parse_cpu_targets("sm_80"), ValueError);
}

TEST_CASE("a CPU runs its own level and lower ones, never a higher one") {
  CHECK(distance("x86-64-v3", {}, "x86-64-v3", "clang-22.1.0") == 0);
  CHECK(distance("x86-64-v3", {}, "x86-64", "clang-19.1.7") == 2);
  CHECK(distance("x86-64-v3", {}, "x86-64-v4", "clang-22.1.0") == -1);
  CHECK(distance("x86-64-v3", {}, "sm_80", "nvrtc-12.4") == -1);
}

TEST_CASE("a cubin runs within its major capability and the driver's major release") {
  CHECK(distance("sm_86", {12, 0}, "sm_86", "nvrtc-12.9") == 0);
  CHECK(distance("sm_86", {12, 0}, "sm_80", "nvrtc-11.8") == 6);
  CHECK(distance("sm_86", {12, 9}, "sm_86", "nvrtc-13.0") == -1);
  CHECK(distance("sm_86", {13, 0}, "sm_89", "nvrtc-13.0") == -1);
  CHECK(distance("sm_90", {13, 0}, "sm_89", "nvrtc-13.0") == -1);
  CHECK(distance("sm_87", {13, 0}, "sm_86", "nvrtc-13.0") == -1);
  CHECK(distance("sm_90", {13, 0}, "sm_90a", "nvrtc-13.0") == 0);
  CHECK(distance("sm_103", {13, 0}, "sm_100a", "nvrtc-13.0") == -1);
  CHECK(distance("sm_103", {13, 0}, "sm_100f", "nvrtc-13.0") == 3);
  CHECK(distance("sm_90", {13, 0}, "sm_90", "something-else") == -1);
}

TEST_CASE("PTX runs on later GPUs, under a driver at least as new, and loses to any cubin") {
  CHECK(distance("sm_120", {12, 8}, "compute_90", "nvrtc-12.8") > 100);
  CHECK(distance("sm_120", {12, 8}, "compute_90", "nvrtc-12.9") == -1);
  CHECK(distance("sm_120", {12, 8}, "compute_90a", "nvrtc-12.8") == -1);
  CHECK(distance("sm_80", {12, 8}, "compute_90", "nvrtc-12.8") == -1);
}

}  // namespace
}  // namespace ds_jit::jit
