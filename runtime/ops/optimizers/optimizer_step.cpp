#include "runtime/ops/optimizers/optimizer_step.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"

namespace ds_jit::runtime {
namespace {

using optimizers::kFirstMoment;
using optimizers::kGradient;
using optimizers::kWeight;

const ShippedKernel count_step_kernel({.file = "ops/optimizers/counters_gpu.cu",
                                       .function = "optimizers::count_step",
                                       .variants = each_of({DType::kFloat32}),
                                       .ops = {&optim_op}});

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
    columns.push_back({optimizer.moments[i], tensors.moments.at(i)});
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
  if (optimizer.needs_norms) {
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

const Kernel& choose_kernel(const Optimizer& optimizer, const Rows& rows, bool stochastic) {
  const std::vector<size_t> columns = deciding_columns(optimizer, rows);
  TemplateArguments types(columns.size());
  std::ranges::transform(columns, types.begin(), [&](size_t column) { return rows.dtype(column); });

  const auto backend = rows.device().is_cpu() ? jit::Backend::kCpu : jit::Backend::kCuda;
  std::vector<const TemplateArguments*> others;
  for (const ShippedKernel& kernel :
       stochastic ? optimizer.stochastic_kernels : optimizer.kernels) {
    if (kernel.declaration().backend() != backend) continue;
    if (kernel.find(types) != nullptr) return kernel.on(rows.device(), types);
    for (const auto& variant : kernel.declaration().variants) others.push_back(&variant);
  }
  fail<TypeError>("{} is {}; on {}, {} takes {}",
                  join(columns, "/", [&](size_t column) { return rows.name(column); }),
                  describe(types), rows.device().name(), optimizer.name,
                  join(others, ", ", [](const auto* variant) { return describe(*variant); }));
}

}  // namespace

OptimizerStep::OptimizerStep(Host& host, const Optimizer& optimizer,
                             const Hyperparameters& hyperparameters, const StepTensors& tensors)
    : host_(host),
      needs_norms_(optimizer.needs_norms),
      rows_(columns_of(optimizer, tensors), tensors.naming),
      counters_(tensors.counters),
      numbers_(tensors.rounding_numbers),
      trust_(tensors.trust),
      trust_of_wholes_(tensors.trust_of_wholes),
      step_(hyperparameters.for_kernels()) {
  if (!tensors.known_to_be_disjoint) rows_.require_disjoint();
  hyperparameters.validate();
  step_.current_learning_rate = tensors.learning_rate;
  step_.loss_scale = tensors.loss_scale;
  step_.overflow = tensors.overflow;
  if (rows_.empty()) return;

  const Device device = rows_.device();
  const auto style = device.is_cpu() ? jit::Style::kPortable : jit::Style::kPlain;
  kernel_ = &choose_kernel(optimizer, rows_, !numbers_.empty());
  kernel_->prepare(host, style, device);
  if (!counters_.empty() && !device.is_cpu()) {
    count_step_kernel.on(device, {DType::kFloat32}).prepare(host, style, device);
  }
}

void OptimizerStep::run() const {
  if (rows_.empty()) return;
  if (needs_norms_) {
    trust_of_wholes_ ? run_lamb_on_shards() : run_lamb();
  } else if (rows_.columns() == 3) {
    run_elementwise<3>();
  } else if (rows_.columns() == 4) {
    run_elementwise<4>();
  } else {
    run_elementwise<5>();
  }
  rows_.mark_written(host_);  // Last, so that a GPU is already at work.
}

template <int Columns>
void OptimizerStep::run_elementwise() const {
  const unsigned threads = optimizers::threads_per_tile(traits_of(rows_.dtype(kWeight)).size);
  const auto tile_length = [](std::int64_t) { return optimizers::kTileElements; };
  bool follows_a_table = false;
  rows_.for_each_table<Columns>(
      counters_, numbers_, tile_length, [&](const auto& table, std::int64_t elements) {
        const std::array<Argument, 2> arguments{bytes_of(table), bytes_of(step_)};
        launch(table.first_index[table.rows], elements, threads, arguments, follows_a_table);
        follows_a_table = true;
      });
}

void OptimizerStep::run_lamb() const {
  using enum optimizers::LambPass;
  using Table = optimizers::LambTable;

  // Enough for any one table, and taken before the first changes anything.
  const std::int64_t most_shares =
      std::min<std::int64_t>(rows_.pieces(optimizers::share_length),
                             std::int64_t{Table::kCapacity} * optimizers::kMaxShares);
  const auto bytes = static_cast<std::int64_t>((most_shares * sizeof(optimizers::SquaredNorms)) +
                                               (Table::kCapacity * sizeof(float)));
  const Array scratch = host_.empty({bytes}, DType::kUInt8, rows_.device());
  auto* norms = reinterpret_cast<optimizers::SquaredNorms*>(scratch.data);
  float* trust = trust_ != nullptr ? trust_ : reinterpret_cast<float*>(norms + most_shares);

  rows_.for_each_table<5>(
      counters_, numbers_, optimizers::share_length,
      [&](const Table& table, std::int64_t elements) {
        const bool rows_are_short =
            !rows_.device().is_cpu() &&
            std::all_of(table.extents, table.extents + table.rows,
                        [](optimizers::RowExtent row) { return row.length <= kShortLambRow; });
        launch_lamb(table, {kMoments, norms, trust}, elements);
        if (!rows_are_short) launch_lamb(table, {kTrust, norms, trust}, 0);
        launch_lamb(table, {rows_are_short ? kTrustAndWeights : kWeights, norms, trust}, elements);
        if (trust_ != nullptr) trust += table.rows;
      });
}

void OptimizerStep::run_lamb_on_shards() const {
  using enum optimizers::LambPass;
  using optimizers::share_length;
  using Table = optimizers::LambTable;

  std::vector<std::int64_t> shares;
  for (const Tensor& row : rows_.first()) {
    shares.push_back(row.length == 0 ? 0
                                     : optimizers::pieces_in(row.length, share_length(row.length)));
  }
  const Array all_norms =
      host_.empty({rows_.pieces(share_length), 2}, DType::kFloat32, rows_.device());
  auto* norms = reinterpret_cast<optimizers::SquaredNorms*>(all_norms.data);
  rows_.for_each_table<5>(counters_, numbers_, share_length,
                          [&](const Table& table, std::int64_t elements) {
                            launch_lamb(table, {kMoments, norms, nullptr}, elements);
                            norms += table.first_index[table.rows];
                          });
  float* trust = trust_of_wholes_(all_norms, shares);
  rows_.for_each_table<5>(counters_, numbers_, share_length,
                          [&](const Table& table, std::int64_t elements) {
                            launch_lamb(table, {kWeights, nullptr, trust}, elements);
                            trust += table.rows;
                          });
}

void OptimizerStep::launch_lamb(const optimizers::LambTable& table,
                                const optimizers::LambLaunch& extra, std::int64_t elements) const {
  const bool by_row = extra.pass == optimizers::LambPass::kTrust;
  const std::array<Argument, 3> arguments{bytes_of(table), bytes_of(step_), bytes_of(extra)};
  launch(by_row ? table.rows : table.first_index[table.rows], elements, optimizers::kLambThreads,
         arguments);
}

void OptimizerStep::launch(int count, std::int64_t elements, unsigned threads,
                           std::span<const Argument> arguments, bool may_start_early) const {
  if (rows_.device().is_cpu()) {
    kernel_->launch(host_, Indices{.count = count, .elements = elements}, arguments);
    return;
  }
  const Grid grid{
      .geometry = {.grid = {static_cast<unsigned>(count), 1, 1}, .block = {threads, 1, 1}},
      .device = rows_.device(),
      .may_start_early = may_start_early};
  kernel_->launch(host_, grid, arguments);
}

void advance_counters(Host& host, Device device, std::span<float* const> counters, bool stochastic,
                      const float* overflow) {
  if (device.is_cpu()) {
    if (overflow != nullptr && *overflow != 0) return;
    for (float* counter : counters) *counter = optimizers::next_count(*counter, stochastic);
    return;
  }
  const optimizers::Step step{.overflow = overflow};
  for (auto left = counters; !left.empty();) {
    optimizers::Counters batch{.stochastic = stochastic};
    const size_t count = std::min<size_t>(left.size(), optimizers::Counters::kCapacity);
    std::ranges::copy(left.first(count), batch.addresses);
    left = left.subspan(count);
    const std::array<Argument, 2> arguments{bytes_of(batch), bytes_of(step)};
    const Grid grid{.geometry = {.block = {static_cast<unsigned>(count), 1, 1}}, .device = device};
    count_step_kernel.on(device, {DType::kFloat32}).launch(host, grid, arguments);
  }
}

}  // namespace ds_jit::runtime
