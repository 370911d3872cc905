// Giving a program's variables one address, from real NVRTC to a stand-in driver.

#include <map>
#include <string>
#include <vector>

#include "base/error.h"
#include "jit/nvrtc.h"
#include "runtime/cuda/cubin.h"
#include "runtime/launch/variables.h"
#include "runtime/loader/compilers.h"
#include "runtime/loader/request.h"
#include "tests/support/stand_in_driver.h"
#include "tests/support/test_host.h"

namespace ds_jit::testing {
namespace {

constexpr const char* kSharingKernels = R"(
  __device__ int value, spare;
  __constant__ int factor;
  template <int> __global__ void get(int* x) { *x = value * factor; printf("%f", sin(1.0 * *x)); }
  template <int> __global__ void apart(int* x) { *x = 1; })";

struct SharingProgram {
  SharingProgram() { driver = {}; }
  ~SharingProgram() { driver = {}; }

  [[nodiscard]] runtime::Kernel kernel(const std::string& name) const {
    return {source, name, variables};
  }
  const runtime::Function& load(const std::string& name, int gpu = 0) {
    return kernel(name).prepare(host, jit::Style::kPlain, {gpu});
  }
  // In the stand-in every variable is an int in the host's memory.
  int& in_image_of(const char* name, const std::string& symbol, int gpu = 0) {
    return *reinterpret_cast<int*>(load(name, gpu).on_gpu().image().variable(symbol).data());
  }
  void set(const char* name, int value) {
    variables->set(host, name, std::string(reinterpret_cast<char*>(&value), sizeof(value)));
  }
  cache::Record compile(const char* name, const char* target) {
    const jit::Target wanted = jit::Target::from_name(target).value();
    const jit::Job job = kernel(name).job(jit::Style::kPlain, jit::Backend::kCuda);
    return runtime::compile_record(runtime::request_for(job, host.abi_tag()),
                                   *runtime::nvrtc_of(host, wanted).compiler, wanted);
  }

  stand_in::State& driver = stand_in::state();
  TestHost host;
  std::shared_ptr<jit::Source> source = std::make_shared<jit::Source>("test.cu", kSharingKernels);
  std::shared_ptr<runtime::Variables> variables = std::make_shared<runtime::Variables>();
};

using Bound = std::map<std::string, void*>;

TEST_CASE_FIXTURE(SharingProgram, "a later kernel is bound to the variables on its own GPU") {
  const std::vector<void*> homes{&in_image_of("get<0>", "value", 0),
                                 &in_image_of("get<0>", "value", 1)};
  CHECK(driver.bound.empty());
  for (const int gpu : {0, 1}) {
    load("get<1>", gpu);
    CHECK(driver.bound == Bound{{"value", homes[gpu]}});
  }
}

TEST_CASE_FIXTURE(SharingProgram, "variables that no other file could name are bound too") {
  source->text = R"(
    namespace { __device__ int unnamed; }
    static int hidden;
    static int& local() { static int n; return n; }
    template <class T> __device__ T each;
    template <int> __global__ void k() { ++unnamed, ++hidden, ++local(), ++each<int>; })";
  load("k<0>");
  load("k<1>");
  CHECK(driver.bound.size() == 4);
}

TEST_CASE_FIXTURE(SharingProgram, "kernels that are in the first module load no other") {
  source->text += R"(
    static __global__ void first() { ++value; }
    namespace { __global__ void second() { --value; } }
    template __global__ void get<7>(int*);)";
  for (const char* name : {"first", "second", "get<7>"}) load(name);
  CHECK(driver.loads == 1);
}

TEST_CASE_FIXTURE(SharingProgram, "PTX is linked into a cubin, and then bound") {
  const auto storage = std::make_shared<runtime::Storage>();
  const runtime::Function first(compile("get<0>", "compute_80").entry, {0}, storage);
  driver.linked_cubin = compile("get<1>", "sm_86").entry.binary;
  const runtime::Function second(compile("get<1>", "compute_80").entry, {0}, storage);
  CHECK(driver.bound == Bound{{"value", first.on_gpu().image().variable("value").data()}});
}

TEST_CASE_FIXTURE(SharingProgram, "both symbol tables of a newer cubin are edited") {
  std::string cubin = compile("get<0>", "sm_120").entry.binary;
  int found = 0;
  runtime::cuda::undefine_variables(
      cubin, [&](std::string_view symbol) { return symbol == "value" && ++found > 0; });
  CHECK(found == 2);
  cubin.resize(cubin.size() / 2);
  CHECK_THROWS_AS(runtime::cuda::undefine_variables(cubin, [](auto) { return true; }),
                  CompileError);
}

TEST_CASE_FIXTURE(SharingProgram, "a value reaches a variable once, and each bank of constants") {
  load("apart<0>");
  set("value", 3);
  set("factor", 4);
  CHECK(in_image_of("get<0>", "value")++ == 3);
  CHECK(in_image_of("get<1>", "factor") == 4);
  CHECK(in_image_of("get<0>", "value") == 4);
  set("factor", 5);
  CHECK(in_image_of("get<0>", "factor") == 5);
  CHECK(in_image_of("get<1>", "factor") == 5);
}

TEST_CASE_FIXTURE(SharingProgram, "a value is checked even if no loaded kernel uses it") {
  load("apart<0>");
  CHECK_THROWS_WITH_AS(variables->set(host, "spare", "12345"), doctest::Contains("has 4 bytes"),
                       ValueError);
  CHECK_THROWS_WITH_AS(set("absent", 1), doctest::Contains("no variable"), ValueError);
}

TEST_CASE_FIXTURE(SharingProgram, "programs share a kernel only if it uses no variable") {
  source->text += "constexpr double kUnused = 1;";
  const auto* apart = &load("apart<0>");
  const auto* get = &load("get<0>");
  variables = std::make_shared<runtime::Variables>();
  CHECK(&load("apart<0>") == apart);
  CHECK(&load("get<0>") != get);
  CHECK(driver.bound.empty());
}

TEST_CASE_FIXTURE(SharingProgram, "a program's modules are unloaded together, and by the loader") {
  load("get<0>");
  load("get<1>");
  variables = std::make_shared<runtime::Variables>();
  for (size_t i = 0; i < runtime::Loader::kIdleFunctions; ++i) {
    kernel_from(format_text("__global__ void k() {{}} // {}", i), "k")
        .prepare(host, jit::Style::kPlain, {0});
  }
  CHECK(driver.unloads == 0);
  load("apart<0>");
  CHECK(driver.unloads == 2);
}

TEST_CASE_FIXTURE(SharingProgram, "pointers to functions do not cross between modules") {
  source->text = R"(
    int next(int x) { return x + 1; }
    int twice(int x) { return 2 * x; }
    __device__ int index;
    MEMORY int (*table[])(int) = {next, twice};
    template <int> __global__ void call(int* x) { *x = table[index](*x); }
    template <int> __global__ void replace() { ++index; WRITE; })";
  SUBCASE("in constant memory") {
    source->defines = {{"MEMORY", "__constant__"}, {"WRITE", ""}};
    load("call<0>");
    load("call<1>");
    CHECK(driver.bound.size() == 1);
  }
  SUBCASE("in a variable") {
    source->defines = {{"MEMORY", "__device__"}, {"WRITE", "table[0] = twice"}};
    for (const auto& [first, second] :
         {std::pair("call<0>", "replace<0>"), std::pair("replace<0>", "call<0>")}) {
      variables = std::make_shared<runtime::Variables>();
      load(first);
      CHECK_THROWS_WITH_AS(load(second), doctest::Contains("pointers to functions"), Error);
    }
    CHECK(driver.loads == 2);
  }
}

}  // namespace
}  // namespace ds_jit::testing
