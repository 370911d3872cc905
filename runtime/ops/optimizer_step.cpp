#include "runtime/ops/optimizer_step.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"

namespace ds_jit::runtime {
namespace {

using optimizers::kFirstMoment;
using optimizers::kGradient;
using optimizers::kWeight;

constexpr std::int64_t kShortLambRow = 1 << 21;

static_assert(sizeof(optimizers::TensorTable<3>) + sizeof(optimizers::Step) <= 4096 &&
              sizeof(optimizers::TensorTable<4>) + sizeof(optimizers::Step) <= 4096 &&
              sizeof(optimizers::TensorTable<5>) + sizeof(optimizers::Step) +
                      sizeof(optimizers::LambLaunch) <=
                  4096 &&
              sizeof(optimizers::Counters) + sizeof(optimizers::Step) <= 4096);

std::vector<Column> columns_of(const Optimizer& optimizer, const StepTensors& tensors) {
  std::vector<Column> columns{{"grads", tensors.gradients, tensors.loss_scale != nullptr},
                              {"params", tensors.weights}};
  for (size_t i = 0; i < optimizer.moments.size(); ++i) {
    columns.push_back({optimizer.moments[i], tensors.moments.at(i), false});
  }
  if (!tensors.weight_copies.empty()) columns.push_back({"params_copy", tensors.weight_copies});
  return columns;
}

// The columns whose dtypes name the kernel. Each other one must match one of these.
std::vector<size_t> deciding_columns(const Optimizer& optimizer, const Rows& rows) {
  const size_t copy = kFirstMoment + optimizer.moments.size();
  const bool has_copy = rows.columns() > copy;
  for (size_t moment = kFirstMoment + 1; moment < copy; ++moment) {
    rows.require_same_dtype(moment, kFirstMoment);
  }
  if (&optimizer == &lamb()) {
    rows.require_same_dtype(kFirstMoment, kWeight);
    if (has_copy) rows.require_same_dtype(copy, kGradient);
    return {kGradient, kWeight};
  }
  rows.require_same_dtype(kGradient, kWeight);
  std::vector<size_t> columns{kWeight};
  rows.device().is_cpu() ? columns.push_back(kFirstMoment)
                         : rows.require_same_dtype(kFirstMoment, kWeight);
  if (has_copy) columns.push_back(copy);
  return columns;
}

const Kernel& choose_kernel(const Optimizer& optimizer, const Rows& rows) {
  const std::vector<size_t> columns = deciding_columns(optimizer, rows);
  std::vector<DType> types(columns.size());
  std::ranges::transform(columns, types.begin(), [&](size_t column) { return rows.dtype(column); });

  std::vector families = rows.device().is_cpu() ? std::vector{optimizer.cpu, optimizer.cpu_mixed,
                                                              optimizer.cpu_copying}
                                                : std::vector{optimizer.gpu, optimizer.gpu_mixed};
  std::erase(families, nullptr);
  for (const KernelFamily* family : families) {
    if (const Kernel* kernel = family->find(types)) return *kernel;
  }
  fail<TypeError>("{} is {}; on {}, {} takes {}",
                  join(columns, "/", [&](size_t column) { return rows.name(column); }),
                  join(types, "/", [](DType type) { return traits_of(type).name; }),
                  rows.device().name(), optimizer.name,
                  join(families, ", ", &KernelFamily::describe_variants));
}

const Kernel& step_counting_kernel() {
  return *step_counting_kernels().find(std::array{DType::kFloat32});
}

}  // namespace

OptimizerStep::OptimizerStep(Host& host, const Optimizer& optimizer,
                             const Hyperparameters& hyperparameters, const StepTensors& tensors)
    : host_(host),
      is_lamb_(&optimizer == &lamb()),
      rows_(columns_of(optimizer, tensors), tensors.naming),
      counters_(tensors.counters),
      trust_(tensors.trust),
      step_(hyperparameters.for_kernels()) {
  hyperparameters.validate();
  step_.current_learning_rate = tensors.learning_rate;
  step_.loss_scale = tensors.loss_scale;
  step_.overflow = tensors.overflow;
  if (rows_.empty()) return;

  const Device device = rows_.device();
  const auto style = device.is_cpu() ? jit::Style::kPortable : jit::Style::kPlain;
  kernel_ = &choose_kernel(optimizer, rows_);
  kernel_->prepare(host, style, device);
  if (!counters_.empty() && !device.is_cpu()) step_counting_kernel().prepare(host, style, device);
}

void OptimizerStep::run() const {
  if (rows_.empty()) return;
  if (is_lamb_) {
    run_lamb();
  } else if (rows_.columns() == 3) {
    run_elementwise<3>();
  } else if (rows_.columns() == 4) {
    run_elementwise<4>();
  } else {
    run_elementwise<5>();
  }
  advance_counters();
  rows_.mark_written(host_);  // Last, so that a GPU is already at work.
}

template <int Columns>
void OptimizerStep::run_elementwise() const {
  const unsigned threads = optimizers::threads_per_tile(traits_of(rows_.dtype(kWeight)).size);
  const auto tile_length = [](std::int64_t) { return optimizers::kTileElements; };
  rows_.for_each_table<Columns>(
      counters_, tile_length, [&](const auto& table, std::int64_t elements) {
        const std::array<Argument, 2> arguments{bytes_of(table), bytes_of(step_)};
        launch(table.first_index[table.rows], elements, threads, arguments);
      });
}

void OptimizerStep::run_lamb() const {
  using enum optimizers::LambPass;
  using Table = optimizers::TensorTable<5>;

  // Enough for any one table, and taken before the first changes anything.
  const std::int64_t most_shares =
      std::min<std::int64_t>(rows_.pieces(optimizers::share_length),
                             std::int64_t{Table::kCapacity} * optimizers::kMaxShares);
  const std::shared_ptr<void> scratch = host_.allocate(
      (most_shares * sizeof(optimizers::SquaredNorms)) + (Table::kCapacity * sizeof(float)),
      rows_.device());
  auto* norms = static_cast<optimizers::SquaredNorms*>(scratch.get());
  float* trust = trust_ != nullptr ? trust_ : reinterpret_cast<float*>(norms + most_shares);

  rows_.for_each_table<5>(
      counters_, optimizers::share_length, [&](const Table& table, std::int64_t elements) {
        const auto run = [&](optimizers::LambPass pass, int count) {
          const optimizers::LambLaunch extra{pass, norms, trust};
          const std::array<Argument, 3> arguments{bytes_of(table), bytes_of(step_),
                                                  bytes_of(extra)};
          launch(count, pass == kTrust ? 0 : elements, optimizers::kLambThreads, arguments);
        };
        const int shares = table.first_index[table.rows];
        const bool rows_are_short =
            !rows_.device().is_cpu() &&
            *std::max_element(table.lengths, table.lengths + table.rows) <= kShortLambRow;
        run(kMoments, shares);
        if (!rows_are_short) run(kTrust, table.rows);
        run(rows_are_short ? kTrustAndWeights : kWeights, shares);
      });
}

void OptimizerStep::launch(int count, std::int64_t elements, unsigned threads,
                           std::span<const Argument> arguments) const {
  if (rows_.device().is_cpu()) {
    kernel_->launch(host_, Indices{.count = count, .elements = elements}, arguments);
    return;
  }
  const cuda::Geometry geometry{.grid = {static_cast<unsigned>(count), 1, 1},
                                .block = {threads, 1, 1}};
  kernel_->launch(host_, Grid{.geometry = geometry, .device = rows_.device()}, arguments);
}

void OptimizerStep::advance_counters() const {
  if (rows_.device().is_cpu()) {
    if (step_.overflow != nullptr && *step_.overflow != 0) return;
    for (float* counter : counters_) ++*counter;
    return;
  }
  for (auto left = counters_; !left.empty();) {
    optimizers::Counters batch{};
    const size_t count = std::min<size_t>(left.size(), optimizers::Counters::kCapacity);
    std::ranges::copy(left.first(count), batch.addresses);
    left = left.subspan(count);
    const std::array<Argument, 2> arguments{bytes_of(batch), bytes_of(step_)};
    const Grid grid{.geometry = {.block = {static_cast<unsigned>(count), 1, 1}},
                    .device = rows_.device()};
    step_counting_kernel().launch(host_, grid, arguments);
  }
}

}  // namespace ds_jit::runtime
