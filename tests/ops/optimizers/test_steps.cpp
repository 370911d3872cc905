// The host side of the optimizers' steps on a GPU.

#include "runtime/ops/optimizers/optimizer_step.h"
#include "tests/support/op_test.h"

namespace ds_jit::runtime {
namespace {

using optimizers::LambLaunch;
using optimizers::LambPass;
using optimizers::LambTable;
using optimizers::TensorTable;
using testing::Call;

struct Steps : testing::OpTest {
  explicit Steps(const Op& op = optim_op) : OpTest(op) {}

  // Makes a parameter of each length, with a gradient and three moments.
  void make(const std::vector<std::int64_t>& lengths, DType gradients = DType::kFloat32,
            DType others = DType::kFloat32) {
    for (size_t i = 0; i < columns.size(); ++i) {
      columns[i].clear();
      for (const std::int64_t length : lengths) {
        const Array& made = memory.emplace_back(array({length}, i == 0 ? gradients : others));
        columns[i].push_back({.data = made.data,
                              .length = length,
                              .dtype = made.dtype,
                              .device = device,
                              .owner = made.owner.get()});
      }
    }
  }

  void step(const Optimizer& optimizer, StepTensors tensors = {}) {
    tensors.gradients = columns[0];
    tensors.weights = columns[1];
    tensors.moments = {columns[2], columns[3], columns[4]};
    OptimizerStep(host, optimizer, settings, tensors).run();
  }

  Hyperparameters settings{.learning_rate = 0.25, .beta1 = 0.5, .beta2 = 0.75};
  std::vector<Array> memory;
  std::array<std::vector<Tensor>, 5> columns;
};

template <int Columns>
void check_elementwise(const Op& op, const Optimizer& optimizer, const char* kernel) {
  for (const DType dtype : kFloatTypes) {
    for (const int length : {1, 2047, 2048, 2049}) {
      Steps test(op);
      test.make({length}, dtype, dtype);
      test.step(optimizer);
      const Call call = test.take_one(kernel);
      const auto table = call.argument<TensorTable<Columns>>();
      CHECK(call.variant == testing::name_of(dtype));
      testing::check_covers(call.blocks(), optimizers::kTileElements, length);
      CHECK(call.threads() * optimizers::kPacketsPerThread * gpu::kPacketBytes ==
            optimizers::kTileElements * traits_of(dtype).size);
      for (int i = 0; i < Columns; ++i) CHECK(table.data[0][i] == test.columns[i][0].data);
      CHECK(call.argument<optimizers::Step>(1).learning_rate == 0.25);
      REQUIRE(test.host.written.size() == Columns - 1);
      for (int i = 1; i < Columns; ++i) CHECK(test.host.written[i - 1] == test.columns[i][0].owner);
    }
  }
}

void check_lamb(const Op& op, DType gradients, DType weights) {
  Steps test(op);
  test.make({2049, 0, 1}, gradients, weights);
  test.step(lamb);
  const auto passes = test.take("lamb lamb");
  CHECK(passes[0].argument<LambLaunch>(2).pass == LambPass::kMoments);
  CHECK(passes[1].argument<LambLaunch>(2).pass == LambPass::kTrustAndWeights);
  for (const Call& pass : passes) {
    const auto launch = pass.argument<LambLaunch>(2);
    CHECK(pass.variant == testing::name_of(gradients) + "/" + testing::name_of(weights));
    CHECK(pass.blocks() == 3);
    CHECK(pass.threads() == optimizers::kLambThreads);
    CHECK(pass.argument<LambTable>().data[0][4] == nullptr);
    CHECK(static_cast<void*>(launch.trust) == launch.norms + 3);
  }
}

TEST_CASE("each elementwise optimizer has a block for each tile, and marks all but the gradients") {
  check_elementwise<4>(fused_adam_op, adam, "adam");
  check_elementwise<3>(fused_lion_op, lion, "lion");
  check_elementwise<4>(optim_op, adam, "adam");
  check_elementwise<5>(optim_op, amsgrad, "amsgrad");
  check_elementwise<3>(optim_op, lion, "lion");
  check_elementwise<3>(optim_op, adagrad, "adagrad");
}

template <int Columns>
void check_stochastic(const Optimizer& optimizer, const char* kernels) {
  Steps test;
  std::array<float, 3> counts{};
  const std::array counters{counts.data(), &counts[1], &counts[2]};
  const std::array<std::uint32_t, 3> numbers{4, 7, 70000};
  test.make({2049, 0, 1}, DType::kBFloat16, DType::kBFloat16);
  test.step(optimizer, {.counters = counters, .rounding_numbers = numbers});
  for (const Call& call : test.take(kernels)) {
    const auto table = call.argument<TensorTable<Columns>>();
    CHECK(call.blocks() == 3);
    CHECK(table.length(0) == 2049);
    CHECK(std::uint64_t{table.extents[0].parameter} == 4);
    CHECK(std::uint64_t{table.extents[1].parameter} == 70000);
    CHECK(table.counters[1] == counters[2]);
  }
}

TEST_CASE("stochastic rounding has kernels of its own, whose rows carry their numbers") {
  check_stochastic<4>(adam, "stochastic_adam");
  check_stochastic<5>(amsgrad, "stochastic_amsgrad");
  check_stochastic<3>(lion, "stochastic_lion");
  check_stochastic<3>(adagrad, "stochastic_adagrad");
  check_stochastic<5>(lamb, "stochastic_lamb stochastic_lamb");
}

TEST_CASE("Lamb takes two passes over short rows") {
  for (const DType dtype : kFloatTypes) {
    check_lamb(optim_op, dtype, dtype);
    check_lamb(fused_lamb_op, dtype, dtype);
    check_lamb(fused_lamb_op, dtype, DType::kFloat32);
  }
}

TEST_CASE_FIXTURE(Steps, "Lamb takes three passes over a long row, in a bounded number of shares") {
  constexpr std::int64_t kLength =
      (std::int64_t{optimizers::kMaxShares} * optimizers::kTileElements) + 1;
  float trust = 0;
  make({kLength});
  step(lamb, {.trust = &trust});
  const auto passes = take("lamb lamb lamb");
  CHECK(passes[1].argument<LambLaunch>(2).pass == LambPass::kTrust);
  CHECK(passes[1].argument<LambLaunch>(2).trust == &trust);
  CHECK(passes[1].blocks() == 1);
  CHECK(passes[2].argument<LambLaunch>(2).pass == LambPass::kWeights);
  CHECK(passes[2].blocks() <= optimizers::kMaxShares);
  testing::check_covers(passes[2].blocks(), passes[2].argument<LambTable>().share(0).length,
                        kLength);
}

TEST_CASE_FIXTURE(Steps,
                  "Lamb on shards asks for the trust between its passes, even with no element") {
  std::array<float, 2> trust{};
  std::vector<std::int64_t> counted;
  const TrustOfWholes trust_of_wholes = [&](const Array& norms,
                                            const std::vector<std::int64_t>& shares) {
    if (norms.size() > 0) {
      const Call first = take_one("lamb");
      CHECK(first.argument<LambLaunch>(2).pass == LambPass::kMoments);
      CHECK(static_cast<void*>(first.argument<LambLaunch>(2).norms) == norms.data);
      CHECK(norms.shape[0] == first.blocks());
    }
    counted = shares;
    return trust.data();
  };
  make({2049, 0, 1});
  step(lamb, {.trust_of_wholes = trust_of_wholes});
  const Call last = take_one("lamb");
  CHECK(last.argument<LambLaunch>(2).pass == LambPass::kWeights);
  CHECK(last.argument<LambLaunch>(2).trust == trust.data());
  CHECK(counted == std::vector<std::int64_t>{2, 0, 1});

  make({0});
  step(lamb, {.trust_of_wholes = trust_of_wholes});
  CHECK(counted == std::vector<std::int64_t>{0});
  check_no_calls();
}

TEST_CASE_FIXTURE(Steps, "Adam covers many tensors in few launches, skipping empty ones") {
  std::vector<std::int64_t> lengths(400);
  std::int64_t elements = 0;
  for (int row = 0; row < 400; ++row) elements += lengths[row] = row % 5 == 4 ? 0 : 1 + (row * 17);
  make(lengths);
  step(adam);
  std::int64_t covered = 0;
  for (const Call& call : take("adam adam adam adam adam")) {
    const auto table = call.argument<TensorTable<4>>();
    for (int block = 0; block < call.blocks(); ++block) covered += table.tile(block).length;
  }
  CHECK(covered == elements);
  CHECK(host.written.size() == 3 * lengths.size());

  make({0});
  step(adam);
  make({});
  step(lamb);
  check_no_calls();
}

TEST_CASE_FIXTURE(Steps, "a step's tables overlap each other from sm_90 on, and nothing else") {
  const std::vector<std::int64_t> lengths((2 * TensorTable<4>::kCapacity) + 1, 8);
  const auto early_launches = [&](const Optimizer& optimizer, const char* kernels) {
    make(lengths);
    step(optimizer);
    std::string marks;
    for (const Call& call : take(kernels)) marks += call.may_start_early ? 'e' : '-';
    return marks;
  };
  CHECK(early_launches(adam, "adam adam adam") == "-ee");
  CHECK(early_launches(lamb, "lamb lamb lamb lamb lamb lamb") == "------");

  step(adam);
  const auto launches = take("adam adam adam");
  CHECK(launches[1].argument<TensorTable<4>>().has_next);
  CHECK(!launches[2].argument<TensorTable<4>>().has_next);

  driver.capturing = true;
  CHECK(early_launches(adam, "adam adam adam") == "---");
  driver.capturing = false;
  stand_in::destroy_captured_graph();

  device = {0};
  CHECK(early_launches(adam, "adam adam adam") == "---");
}

TEST_CASE_FIXTURE(Steps,
                  "values on the device reach the kernel, and unscaled gradients are marked") {
  float on_device[5] = {};
  const std::array counters{&on_device[0], &on_device[1]};
  make({0, 8});
  settings.step = 2;
  step(adam, {.counters = counters,
              .learning_rate = &on_device[2],
              .loss_scale = &on_device[3],
              .overflow = &on_device[4]});
  const Call call = take_one("adam");
  const auto given = call.argument<optimizers::Step>(1);
  CHECK(call.argument<TensorTable<4>>().counters[0] == counters[1]);
  CHECK(given.current_learning_rate == &on_device[2]);
  CHECK(given.loss_scale == &on_device[3]);
  CHECK(given.overflow == &on_device[4]);
  CHECK(given.first_correction == doctest::Approx(4.0 / 3));
  CHECK(std::ranges::count(host.written, columns[0][1].owner) == 1);
}

TEST_CASE_FIXTURE(Steps, "counters advance with a thread each, in as many launches as it takes") {
  constexpr int kCapacity = optimizers::Counters::kCapacity;
  std::vector<float> counts(kCapacity + 1);
  std::vector<float*> counters(counts.size());
  std::ranges::transform(counts, counters.begin(), [](float& count) { return &count; });
  const float overflow = 0;
  advance_counters(host, kGpu, counters, true, &overflow);
  const auto launches = take("count_step count_step");
  CHECK(launches[0].threads() == kCapacity);
  CHECK(launches[1].threads() == 1);
  CHECK(launches[1].argument<optimizers::Counters>().stochastic);
  CHECK(launches[1].argument<optimizers::Counters>().addresses[0] == &counts.back());
  CHECK(launches[1].argument<optimizers::Step>(1).overflow == &overflow);
}

TEST_CASE_FIXTURE(Steps, "a fault in the last parameter is refused before the first is changed") {
  const auto spoiled = [&](int column) -> Tensor& {
    make(std::vector<std::int64_t>(100, 8));
    return columns[column].back();
  };
  spoiled(0).length = 7;
  CHECK_REFUSED(ValueError, "params[99] has 8 elements and grads[99] has 7", step(adam));
  spoiled(2).device = {0};
  CHECK_REFUSED(ValueError, "exp_avg[99] is on cuda:0", step(adam));
  spoiled(3).dtype = DType::kFloat16;
  CHECK_REFUSED(TypeError, "exp_avg_sq[99] is float16", step(adam));
  spoiled(1).layout.dense = false;
  CHECK_REFUSED(ValueError, "params[99] has gaps", step(lion));
  spoiled(1).layout.order = 1;
  CHECK_REFUSED(ValueError, "different memory layouts", step(lion));
  Tensor& last = spoiled(1);
  last = columns[1].front();
  CHECK_REFUSED(ValueError, "params[99] and params[0] share memory", step(adam));
  make({8});
  columns[3] = columns[2];
  CHECK_REFUSED(ValueError, "exp_avg_sq and exp_avg share memory", step(lamb));
  columns[2].clear();
  CHECK_REFUSED(ValueError, "sum has 0 tensors", step(adagrad));
}

TEST_CASE_FIXTURE(Steps, "dtypes without a kernel and bad hyperparameters are refused") {
  make({8}, DType::kFloat64, DType::kFloat64);
  CHECK_REFUSED(TypeError, "on cuda:1, Adam takes float32, float16, bfloat16", step(adam));
  make({8}, DType::kFloat16, DType::kFloat32);
  CHECK_REFUSED(TypeError, "grads is float16 and params is float32", step(adam));
  make({8});
  settings.beta2 = 1;
  CHECK_REFUSED(ValueError, "beta2 is 1", step(adam));
}

}  // namespace
}  // namespace ds_jit::runtime
