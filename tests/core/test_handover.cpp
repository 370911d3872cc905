// Sharing __device__ variables among a program's kernels, from real NVRTC to a stand-in driver.

#include <functional>
#include <map>
#include <random>
#include <utility>
#include <vector>

#include "base/error.h"
#include "runtime/launch/variables.h"
#include "tests/support/stand_in_driver.h"
#include "tests/support/test_host.h"

namespace ds_jit::testing {
namespace {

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
  ~SharingProgram() { driver = {}; }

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

TEST_CASE_FIXTURE(SharingProgram, "a value is handed over only on its own GPU") {
  launch("set<0>");
  copy_in("set<0>") = 7;
  launch("get<0>", 1);
  CHECK(copy_in("get<0>", 1) == 0);
  launch("get<0>");
  CHECK(copy_in("get<0>") == 7);
}

TEST_CASE_FIXTURE(SharingProgram, "a variable in an unnamed namespace is handed over too") {
  source->text = "namespace { __device__ int n; } template <int> __global__ void k(int*) { ++n; }";
  launch("k<0>");
  copy_in("k<0>") = 7;
  launch("k<1>");
  CHECK(copy_in("k<1>") == 7);
}

using Work = std::vector<std::function<void()>>;

void run(const Work& work) {
  for (const auto& step : work) step();
}

// Plays the GPU: `add` increments its module's variable, and both kernels report what they find.
struct QueuedProgram : SharingProgram {
  QueuedProgram() {
    source->text = R"(
      __device__ int n;
      template <int> __global__ void add(int* x) { *x = ++n; }
      template <int> __global__ void get(int* x) { *x = n; })";
    driver.user = this;
    driver.on_launch = [](const stand_in::Launch& launch, void* user) {
      auto& self = *static_cast<QueuedProgram*>(user);
      self.queued[launch.stream].push_back(self.body);
    };
    driver.on_copy = [this](void* stream, std::function<void()> copy) {
      queued[stream].push_back(std::move(copy));
    };
  }

  // Returns what the launch put on its stream, without running it.
  Work queue(const char* name) {
    const int step = name[0] == 'a' ? 1 : 0;
    body = [this, step, &n = copy_in(name)] { seen = n += step; };
    launch(name);
    Work work = std::exchange(queued[host.current_stream(0)], {});
    for (const auto& [stream, stray] : queued) CHECK(stray.empty());
    CHECK(driver.waits_for_all_streams == 0);
    return work;
  }
  Work capture(const char* name) {
    driver.capturing = true;
    Work graph = queue(name);
    driver.capturing = false;
    return graph;
  }
  int result_of(const Work& work) {
    run(work);
    return seen;
  }
  int call(const char* name) { return result_of(queue(name)); }

  std::map<void*, Work> queued;
  std::function<void()> body;
  int seen = -1;
};

TEST_CASE_FIXTURE(QueuedProgram, "nothing is copied for a lone kernel, or if nobody writes") {
  std::vector names{"add<0>", "add<0>"};
  SUBCASE("one writer") {}
  SUBCASE("two readers") { names = {"get<0>", "get<1>"}; }
  for (const char* name : names) {
    CHECK(queue(name).size() == 1);
    CHECK(capture(name).size() == 1);
  }
  CHECK(host.loader().history().cache_hits == 0);
}

TEST_CASE_FIXTURE(QueuedProgram, "a reader fetches once on each stream") {
  call("add<0>");
  const Work delayed = queue("get<0>");
  CHECK(delayed.size() == 2);
  CHECK(queue("get<0>").size() == 1);
  host.on_side_stream = true;
  CHECK(call("get<0>") == 1);
}

TEST_CASE_FIXTURE(QueuedProgram, "a graph shares with kernels that are loaded after its capture") {
  const Work reads = capture("get<0>");
  const Work adds = capture("add<0>");
  CHECK(result_of(adds) == 1);
  CHECK(call("add<1>") == 2);
  CHECK(result_of(reads) == 2);
  CHECK(result_of(adds) == 3);
  CHECK(result_of(reads) == 3);
  CHECK(call("add<1>") == 4);
}

TEST_CASE_FIXTURE(QueuedProgram, "launches, captures and replays in any order see one variable") {
  const std::vector names{"add<0>", "add<1>", "add<2>", "get<0>", "get<1>"};
  for (unsigned seed = 0; seed < 200; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    variables = std::make_shared<runtime::Variables>();
    std::vector<std::pair<const char*, Work>> graphs;
    int expected = 0;
    const auto check = [&](const char* name, const Work& work) {
      expected += name[0] == 'a' ? 1 : 0;
      REQUIRE(result_of(work) == expected);
    };
    for (int step = 0; step < 24; ++step) {
      const char* name = names[random() % names.size()];
      host.on_side_stream = random() % 4 == 0;
      const auto choice = random() % 10;
      if (choice == 0) {
        expected = 100 * step;
        variables->set(host, "n", {reinterpret_cast<const char*>(&expected), sizeof(expected)});
      } else if (choice < 3) {
        graphs.emplace_back(name, capture(name));
      } else if (choice < 6 && !graphs.empty()) {
        std::apply(check, graphs[random() % graphs.size()]);
      } else {
        check(name, queue(name));
      }
    }
  }
}

TEST_CASE_FIXTURE(QueuedProgram, "kernels that overlap keep their scratch space to themselves") {
  call("add<0>");
  call("add<1>");
  bool in_graphs = false;
  SUBCASE("launched") {}
  SUBCASE("replayed") { in_graphs = true; }
  const Work first = in_graphs ? capture("add<0>") : queue("add<0>");
  host.on_side_stream = true;
  const Work second = in_graphs ? capture("add<1>") : queue("add<1>");
  first.front()();
  copy_in("add<0>") = 99;  // As if it were halfway through.
  CHECK(result_of(second) == 3);
  CHECK(copy_in("add<0>") == 99);
}

TEST_CASE_FIXTURE(QueuedProgram, "sharing goes on if there is no memory for a spare module") {
  call("add<0>");
  function("add<1>");
  driver.loads_to_refuse = 2;
  driver.load_status = 2;
  CHECK(call("add<1>") == 2);
  CHECK(call("add<1>") == 3);
  CHECK(call("add<0>") == 4);
  CHECK(driver.loads_to_refuse == 1);
}

TEST_CASE_FIXTURE(QueuedProgram, "a refused launch loses no value") {
  call("add<0>");
  driver.launch_status = 1;
  CHECK_THROWS_AS(launch("add<1>"), ValueError);
  driver.launch_status = 0;
  run(std::exchange(queued[host.current_stream(0)], {}));
  CHECK(call("add<0>") == 2);
  CHECK(call("add<1>") == 3);
}

TEST_CASE_FIXTURE(QueuedProgram, "a module that a graph copies from stays loaded") {
  call("add<0>");
  call("get<0>");
  CHECK_FALSE(function("add<0>").on_gpu().is_in_a_graph());
  capture("get<0>");
  CHECK(function("add<0>").on_gpu().is_in_a_graph());
}

}  // namespace
}  // namespace ds_jit::testing
