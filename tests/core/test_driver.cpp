// The GPU path, from real NVRTC to a stand-in driver.

#include <cstring>
#include <functional>
#include <thread>

#include "base/error.h"
#include "cache/maintenance.h"
#include "runtime/loader/compilers.h"
#include "runtime/loader/request.h"
#include "tests/support/stand_in_driver.h"
#include "tests/support/test_host.h"

namespace ds_jit::testing {
namespace {

using doctest::Contains;
using runtime::Argument;
using runtime::Grid;
using runtime::Indices;

constexpr const char* kFill =
    "__global__ void fill(float* out, int n, double value) { out[n] = value; }";

template <class Value>
Value argument(const stand_in::Launch& launch, int position) {
  Value value;
  std::memcpy(static_cast<void*>(&value), launch.arguments[position], sizeof(value));
  return value;
}

struct Gpus {
  Gpus() {
    stand_in::make_current(-1);
    driver = {.on_launch =
                  [](const stand_in::Launch& launch, void* self) {
                    static_cast<Gpus*>(self)->last = launch;
                    static_cast<Gpus*>(self)->inspect(launch);
                  },
              .user = this};
  }

  void saxpy_on(int gpu, const runtime::Kernel& kernel) {
    const std::vector<Argument> arguments{2.0, view_of(x, gpu), view_of(y, gpu)};
    kernel.launch(host, Indices{.count = 1000}, arguments);
  }

  // In a new process that shares the cache.
  runtime::Load first_saxpy_on(int gpu) {
    host.restart();
    saxpy_on(gpu, kernel_from(kSaxpy, "saxpy"));
    return host.loader().history().latest.at(0);
  }

  void fill(const Grid& grid) {
    const std::vector<Argument> arguments{view_of(y, 0), std::int64_t{7}, 0.5};
    kernel_from(kFill, "fill").launch(host, grid, arguments);
  }

  stand_in::State& driver = stand_in::state();
  TestHost host;
  std::vector<float> x = std::vector<float>(1000);
  std::vector<float> y = std::vector<float>(1000);
  stand_in::Launch last{};
  std::function<void(const stand_in::Launch&)> inspect = [](const auto&) {};
};

TEST_CASE_FIXTURE(Gpus, "a launch goes to the tensors' GPU, on its stream, with its own cubin") {
  const auto saxpy = kernel_from(kSaxpy, "saxpy");
  inspect = [&](const stand_in::Launch& launch) {
    CHECK(argument<std::int64_t>(launch, 0) == 1000);
    CHECK(argument<float>(launch, 1) == 2.0F);
    CHECK(argument<float*>(launch, 2) == x.data());
    CHECK(argument<std::array<std::int64_t, 2>>(launch, 3)[1] == 1000);
  };
  stand_in::make_current(0);
  for (const int gpu : {1, 0, 1}) {
    saxpy_on(gpu, saxpy);
    CHECK(last.gpu == gpu);
    CHECK(last.stream == &host.streams[gpu]);
    CHECK(last.grid[0] * last.block[0] >= 1000);
    CHECK(stand_in::current_gpu() == 0);
  }
  const auto history = host.loader().history().latest;
  REQUIRE(history.size() == 2);
  CHECK(history[0].target == "sm_90");
  CHECK(history[1].target == "sm_86");
  CHECK(host.written == std::vector<void*>{&y, &y, &y});
}

TEST_CASE_FIXTURE(Gpus, "only a kernel that synchronises its grid is launched cooperatively") {
  // This is how cooperative groups find the grid's barrier.
  const char* text = R"(
    unsigned barrier() { unsigned low; asm("mov.u32 %0, %%envreg2;" : "=r"(low)); return low; }
    __noinline__ unsigned apart() { return barrier(); }
    __global__ void waits(unsigned* out) { *out = barrier(); }
    __global__ void waits_in_a_helper(unsigned* out) { *out = apart(); }
    __global__ void wait(unsigned* out) { *out = 1; })";
  const auto launch = [&](const char* name, unsigned blocks) {
    const Grid grid{.geometry = {.grid = {blocks, 1, 1}}};
    kernel_from(text, name).launch(host, grid, std::vector<Argument>{nullptr});
    return last.is_cooperative;
  };
  CHECK(launch("waits", 2));
  CHECK(launch("waits_in_a_helper", 2));
  CHECK_FALSE(launch("wait", 1000));
  CHECK_THROWS_WITH_AS(launch("waits", 1000), Contains("launch fewer blocks"), ValueError);
}

TEST_CASE_FIXTURE(Gpus, "a team is a block of whole warps, and is told about aliases") {
  const auto rows = kernel_from(
      "#include <ds_jit/kernel.h>\nDS_JIT_KERNEL k(ds_jit::team, const float*, float*) {}", "k");
  bool has_aliases = false;
  inspect = [&](const stand_in::Launch& launch) {
    has_aliases = argument<detail::LaunchSpace>(launch, 0).has_aliases;
  };
  x.resize(2000);
  rows.launch(host, Indices{.count = 1}, std::vector<Argument>{view_of(x, 0), view_of(y, 0)});
  CHECK(std::tuple(last.grid[0], last.block[0], has_aliases) == std::tuple(1U, 64U, false));
  rows.launch(host, Indices{.count = 500}, std::vector<Argument>{view_of(x, 0), view_of(x, 0)});
  CHECK(std::tuple(last.grid[0], last.block[0], has_aliases) == std::tuple(500U, 32U, true));
}

TEST_CASE_FIXTURE(
    Gpus, "teams read ahead in the input, if its rows are aligned and of a suitable length") {
  const auto kernel = kernel_from(
      "#include <ds_jit/kernel.h>\nDS_JIT_KERNEL k(ds_jit::team, float*, const float*) {}", "k");
  x.resize(1 << 16), y.resize(1 << 16);
  const auto rows_of = [&](std::int64_t teams) {
    detail::TeamRows rows{};
    inspect = [&](const auto& launch) {
      rows = argument<detail::LaunchSpace>(launch, 0).team_rows;
    };
    kernel.launch(host, {.count = teams}, std::vector<Argument>{view_of(y, 0), view_of(x, 0)});
    return std::tuple(rows.first, rows.bytes, rows.ahead / stand_in::kMultiprocessors);
  };
  CHECK(rows_of(64) == std::tuple(reinterpret_cast<std::uintptr_t>(x.data()), 4096, 9));
  CHECK(std::get<1>(rows_of(2)) == 128 << 10);
  // Too long, 126 bytes for each thread, unaligned, and empty.
  for (const int teams : {1, 65, 1 << 15, 1 << 20}) CHECK(rows_of(teams) == std::tuple(0, 0, 0));
}

TEST_CASE_FIXTURE(Gpus, "fresh threads launch at once, compile once, and keep no context") {
  const auto saxpy = kernel_from(kSaxpy, "saxpy");
  std::vector<int> context_after(8);
  {
    std::vector<std::jthread> threads;
    threads.reserve(8);
    for (int i = 0; i < 8; ++i) {
      threads.emplace_back([&, i] {
        saxpy_on(i % 2, saxpy);
        context_after[i] = stand_in::current_gpu();
      });
    }
  }
  CHECK(driver.launches == 8);
  CHECK(context_after == std::vector(8, -1));
  CHECK(host.loader().history().compiled == 2);
}

TEST_CASE_FIXTURE(Gpus, "a plain kernel gets its geometry, stream and typed arguments") {
  inspect = [&](const stand_in::Launch& launch) {
    CHECK(argument<int>(launch, 1) == 7);
    CHECK(argument<double>(launch, 2) == 0.5);
  };
  fill({.geometry = {.grid = {2, 3, 4}, .block = {8, 4, 2}, .shared_bytes = 100 << 10},
        .stream = &host.streams[3]});
  CHECK(driver.launches == 1);
  CHECK(std::string(last.kernel) == "_Z4fillPfid");
  CHECK(last.grid[2] == 4);
  CHECK(last.block[1] == 4);
  CHECK(last.shared_bytes == 100 << 10);
  CHECK(last.stream == &host.streams[3]);

  fill({.geometry = {.grid = {0, 1, 1}}});
  CHECK(driver.launches == 1);
}

TEST_CASE_FIXTURE(Gpus, "a kernel without tensors runs on the host's current GPU") {
  kernel_from("__global__ void idle() {}", "idle").launch(host, Grid{}, {});
  CHECK(last.gpu == host.current_gpu());
}

TEST_CASE_FIXTURE(Gpus, "a first use works during graph capture") {
  driver.capturing = true;
  first_saxpy_on(0);
  CHECK(driver.launches == 1);
}

TEST_CASE_FIXTURE(Gpus, "dropped kernels are unloaded, once no graph has them") {
  const auto use_and_drop = [&](size_t number) {
    kernel_from(format_text("__global__ void k{}() {{}}", number), format_text("k{}", number))
        .launch(host, Grid{}, {});
  };
  driver.capturing = true;
  use_and_drop(0);
  driver.capturing = false;
  for (size_t i = 1; i <= runtime::Loader::kIdleFunctions + 1; ++i) use_and_drop(i);
  CHECK(driver.unloads == 0);
  use_and_drop(100);
  CHECK(driver.unloads == 1);
  stand_in::destroy_captured_graph();
  use_and_drop(101);
  CHECK(driver.unloads == 3);
}

TEST_CASE_FIXTURE(Gpus, "the stream of another library's array waits for the kernel") {
  const auto saxpy = kernel_from(kSaxpy, "saxpy");
  void* const current = host.current_stream(0);
  char other = 0;
  for (void* own_stream : {static_cast<void*>(nullptr), current, static_cast<void*>(&other)}) {
    runtime::Tensor array = view_of(y, 0);
    array.own_stream = own_stream;
    saxpy.launch(host, Indices{1}, std::vector<Argument>{2.0, array, array});
  }
  CHECK(driver.orderings == decltype(driver.orderings){{current, &other}});
}

TEST_CASE_FIXTURE(Gpus, "a large launch runs in batches, unless a written tensor has an alias") {
  constexpr std::int64_t kCount = (1 << 22) + 1;
  const auto saxpy = kernel_from(kSaxpy, "saxpy");
  for (const bool aliased : {false, true}) {
    const std::vector<Argument> arguments{2.0, view_of(aliased ? y : x, 0), view_of(y, 0)};
    saxpy.launch(host, Indices{kCount}, arguments);
    CHECK(last.grid[0] == (kCount / (aliased ? 256 : 1024)) + 1);
  }
}

TEST_CASE_FIXTURE(Gpus, "the driver's errors become exceptions, and the context is restored") {
  CHECK_THROWS_WITH_AS(fill({.geometry = {.block = {2048, 1, 1}}}), Contains("smaller block"),
                       ValueError);
  CHECK_THROWS_AS(fill({.geometry = {.shared_bytes = 1 << 20}}), ValueError);
  CHECK_THROWS_WITH_AS(first_saxpy_on(2), Contains("cannot find cuda:2"), UnavailableError);
  driver.launch_status = 700;
  CHECK_THROWS_WITH_AS(fill({}), Contains("CUDA_ERROR_ILLEGAL_ADDRESS"), Error);
  driver.init_status = 3;
  CHECK_THROWS_WITH_AS(first_saxpy_on(0), Contains("forked"), UnavailableError);
  CHECK(stand_in::current_gpu() == -1);
  CHECK(driver.launches == 0);
}

TEST_CASE_FIXTURE(Gpus, "tensors on two GPUs are refused") {
  const std::vector<Argument> arguments{2.0, view_of(x, 0), view_of(y, 1)};
  CHECK_THROWS_WITH_AS(kernel_from(kSaxpy, "saxpy").launch(host, Indices{1}, arguments),
                       Contains("argument 3 of saxpy is on cuda:1"), ValueError);
}

TEST_CASE_FIXTURE(Gpus, "without NVRTC a miss names the remedy, and a hit needs none") {
  host.has_nvrtc = false;
  CHECK_THROWS_WITH_AS(first_saxpy_on(0), Contains("DS_JIT_NVRTC"), UnavailableError);
  CHECK(host.written.empty());
  host.has_nvrtc = true;
  CHECK(first_saxpy_on(0).compiled);
  host.has_nvrtc = false;
  CHECK_FALSE(first_saxpy_on(0).compiled);
}

TEST_CASE_FIXTURE(Gpus, "a pack spares a newer GPU a compile, and a single does not") {
  driver.capability[0] = 80;
  driver.capability[1] = 89;
  CHECK(first_saxpy_on(0).compiled);
  std::ignore = cache::pack(cache::Directory(host.folder.path), std::nullopt);
  const runtime::Load from_pack = first_saxpy_on(1);
  CHECK_FALSE(from_pack.compiled);
  CHECK(from_pack.target == "sm_80");

  cache::clear(cache::Directory(host.folder.path), false);
  CHECK(first_saxpy_on(0).compiled);
  CHECK(first_saxpy_on(1).target == "sm_89");
}

TEST_CASE_FIXTURE(Gpus, "prewarm's default is each architecture that is installed, once") {
  driver.capability[0] = driver.capability[1] = 86;
  CHECK(runtime::cuda::distinct_machines().size() == 1);
  driver.capability[1] = 90;
  CHECK(runtime::cuda::distinct_machines().size() == 2);
}

TEST_CASE_FIXTURE(Gpus, "a GPU newer than NVRTC gets a compatible cubin, then PTX") {
  driver.capability[0] = 99;
  CHECK(first_saxpy_on(0).target == "sm_90");
  CHECK_FALSE(first_saxpy_on(0).compiled);

  driver.capability[0] = 250;
  driver.version = 99000;
  CHECK(first_saxpy_on(0).target.starts_with("compute_"));
  CHECK_FALSE(first_saxpy_on(0).compiled);
}

TEST_CASE_FIXTURE(Gpus, "a driver older than NVRTC is named, and is given no cached cubin") {
  first_saxpy_on(0);
  driver.version = 11040;
  CHECK_THROWS_WITH_AS(first_saxpy_on(0), Contains("under a CUDA 11.4 driver"), UnavailableError);
  ::setenv("DS_JIT_COMPILE", "never", 1);
  CHECK_THROWS_WITH_AS(first_saxpy_on(0), Contains("an NVRTC for CUDA 11."), CacheMissError);
}

TEST_CASE_FIXTURE(Gpus, "a cached cubin that the driver refuses is compiled again") {
  first_saxpy_on(0);
  driver.loads_to_refuse = 2;
  CHECK(first_saxpy_on(0).compiled);
}

TEST_CASE_FIXTURE(Gpus, "a GPU that is out of memory is neither a damaged cache nor a miss") {
  first_saxpy_on(0);
  driver.load_status = 2;
  for (const char* mode : {"auto", "never"}) {
    ::setenv("DS_JIT_COMPILE", mode, 1);
    driver.loads_to_refuse = 1;
    CHECK_THROWS_WITH_AS(first_saxpy_on(0), Contains("free some GPU memory"), Error);
    CHECK_FALSE(first_saxpy_on(0).compiled);
  }
}

TEST_CASE_FIXTURE(Gpus, "threads that raise a kernel's shared memory never lower each other's") {
  const auto idle = kernel_from("__global__ void idle() {}", "idle");
  idle.launch(host, Grid{}, {});
  driver.slow_shared_bytes = 60 << 10;
  const auto launch_with = [&](unsigned bytes) {
    CHECK_NOTHROW(idle.launch(host, Grid{.geometry = {.shared_bytes = bytes}}, {}));
  };
  {
    const std::jthread slow(launch_with, 60 << 10);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    launch_with(200 << 10);
  }
  CHECK(driver.lowered_shared_limits == 0);
  CHECK(driver.launches == 3);
}

TEST_CASE_FIXTURE(Gpus, "an index of 32 bits, as long is under Windows' NVRTC, limits the count") {
  jit::Job job = kernel_from(kSaxpy, "saxpy").job(jit::Style::kPortable, jit::Backend::kCuda);
  const auto [nvrtc, target] = runtime::nvrtc_of(host, runtime::cuda::machine_of(0));
  cache::Record record = runtime::compile_record(runtime::request_for(job, "test"), *nvrtc, target);
  constexpr detail::Parameter kNarrow{jit::Passing::kValue, DType::kInt32, false, 4};
  std::string& signature = record.entry.signature;
  signature.replace(0, signature.find(' '), std::to_string(kNarrow.encode()));
  cache::Cache(host.loader().settings().layers).publish(record);

  const auto saxpy = kernel_from(kSaxpy, "saxpy");
  const std::vector<Argument> arguments{2.0, view_of(x, 0), view_of(y, 0)};
  saxpy.launch(host, Indices{std::int64_t{1} << 31}, arguments);
  CHECK_THROWS_WITH_AS(saxpy.launch(host, Indices{(std::int64_t{1} << 31) + 1}, arguments),
                       Contains("declare it as int64_t"), ValueError);
  CHECK(driver.launches == 1);
}

TEST_CASE_FIXTURE(Gpus, "asking the driver's version does not start it") {
  CHECK(runtime::cuda::driver_version().text() == "13.2");
  CHECK(driver.inits == 0);
}

}  // namespace
}  // namespace ds_jit::testing
