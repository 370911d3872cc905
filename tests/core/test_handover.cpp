// Sharing __device__ variables among a program's kernels, from real NVRTC to a stand-in driver.

#include "base/error.h"
#include "runtime/launch/variables.h"
#include "tests/support/stand_in_driver.h"
#include "tests/support/test_host.h"

namespace ds_jit::testing {
namespace {

using doctest::Contains;
using jit::VariableUses;

constexpr const char* kSharingKernels = R"(
  __device__ int value, table[64];
  __device__ int* start = table;
  __constant__ int factor;
  namespace { __device__ int unnamed; }
  __noinline__ int clear(int* place) { return *place = 0; }
  __noinline__ int peek() { return value; }
  template <int> __global__ void set(int* x) { value = *x; }
  template <int> __global__ void get(int* x) { *x = peek() * factor; printf("%f", sinf(*x)); }
  template <int> __global__ void count(int* x) { if (*x) atomicAdd(&table[*x], value); }
  template <int> __global__ void fill(int* x) { for (int i = 0; i < *x; ++i) table[i] = i; }
  template <int> __global__ void sum(int* x) { for (int i = 1; i < *x; ++i) x[i] += table[i]; }
  template <int> __global__ void lend(int* x) { x[1] = clear(table + *x) + clear(x); }
  template <int> __global__ void follow(int* x) { start[*x] = 1; }
  template <int> __global__ void bump(int*) { ++unnamed; }
  template <int> __global__ void apart(int* x) { *x = 1; })";

struct SharingProgram {
  SharingProgram() { driver = {}; }

  runtime::Kernel kernel(const char* name) {
    return {source, name, std::make_shared<runtime::Kernel::Warnings>(), variables};
  }
  const runtime::Function& function(const char* name, int gpu = 0) {
    return kernel(name).prepare(host, jit::Style::kPlain, {gpu});
  }
  void launch(const char* name, int gpu = 0) {
    kernel(name).launch(host, runtime::Grid{.device = runtime::Device{gpu}},
                        std::vector<runtime::Argument>{nullptr});
  }
  // That kernel's copy of its first variable. The stand-in runs nothing, so the tests write there.
  int& copy_in(const char* name, int gpu = 0) {
    const runtime::Function& loaded = function(name, gpu);
    return *reinterpret_cast<int*>(loaded.variable(loaded.variable_uses().begin()->first).data());
  }

  stand_in::State& driver = stand_in::state();
  TestHost host;
  std::shared_ptr<jit::Source> source = std::make_shared<jit::Source>("test.cu", kSharingKernels);
  std::shared_ptr<runtime::Variables> variables = std::make_shared<runtime::Variables>();
};

TEST_CASE_FIXTURE(SharingProgram, "PTX shows which variables a kernel reads and may write") {
  SUBCASE("optimised") {}
  SUBCASE("with line information") { source->options = {"-lineinfo"}; }
  const auto uses = [&](const char* name) { return function(name).variable_uses(); };
  CHECK(uses("set<0>") == VariableUses{{"value", true}});
  CHECK(uses("get<0>") == VariableUses{{"value", false}});
  CHECK(uses("count<0>") == VariableUses{{"table", true}, {"value", false}});
  CHECK(uses("fill<0>") == VariableUses{{"table", true}});
  CHECK(uses("sum<0>") == VariableUses{{"table", false}});
  CHECK(uses("lend<0>") == VariableUses{{"table", true}});
  CHECK(uses("follow<0>") == VariableUses{{"start", false}, {"table", true}});
  CHECK(uses("apart<0>").empty());
}

TEST_CASE_FIXTURE(SharingProgram, "a value is handed over once, and only on its own GPU") {
  launch("set<0>");
  launch("set<0>");
  copy_in("set<0>") = 7;
  launch("get<0>", 1);
  CHECK(copy_in("get<0>", 1) == 0);
  CHECK(driver.waits_for_all_streams == 0);
  launch("get<0>");
  launch("get<0>");
  CHECK(copy_in("get<0>") == 7);
  CHECK(driver.waits_for_all_streams == 1);
}

TEST_CASE_FIXTURE(SharingProgram, "a variable in an unnamed namespace is handed over too") {
  source->text = "namespace { __device__ int n; } template <int> __global__ void k(int*) { ++n; }";
  launch("k<0>");
  copy_in("k<0>") = 7;
  launch("k<1>");
  CHECK(copy_in("k<1>") == 7);
}

TEST_CASE_FIXTURE(SharingProgram, "a graph may share only what is not written again") {
  const Contains refusal("variable value with another kernel, which is not supported when one");
  launch("set<0>");
  launch("get<0>");
  driver.capturing = true;
  for (const char* name : {"get<0>", "sum<0>", "sum<1>", "bump<0>", "bump<0>"}) launch(name);
  CHECK_THROWS_WITH_AS(launch("get<1>"), refusal, Error);
  driver.capturing = false;
  CHECK_THROWS_WITH_AS(launch("set<0>"), refusal, Error);
  CHECK_THROWS_WITH_AS(launch("bump<1>"), Contains("unnamed"), Error);
  CHECK(driver.launches == 7);
}

}  // namespace
}  // namespace ds_jit::testing
