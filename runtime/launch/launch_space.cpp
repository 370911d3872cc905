#include "runtime/launch/launch_space.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"

namespace ds_jit::runtime {
namespace {

using Parameters = std::span<const jit::Parameter>;

constexpr std::int64_t kMostBlocks = std::numeric_limits<std::int32_t>::max();
constexpr std::uint64_t kLongRow = 32 << 10;

// NVRTC on Windows has a 32-bit `long`, as Visual C++ does.
void check_index_range(const jit::Parameter& index, std::int64_t count, std::string_view kernel) {
  if (index.size >= sizeof(std::int64_t)) return;
  const std::int64_t most = std::int64_t{1} << (index.dtype == DType::kUInt32 ? 32 : 31);
  if (count <= most) return;
  fail<ValueError>(
      "{} cannot run {} times, since its index has only 32 bits here; declare it as int64_t",
      kernel, count);
}

bool views_match(const Extents& shape, Parameters parameters, std::span<const Argument> arguments,
                 const BoundArguments& bound) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    const auto* tensor = std::get_if<Tensor>(&arguments[i]);
    if (tensor == nullptr || parameters[i].passing != jit::Passing::kView ||
        parameters[i].rank() != shape.rank()) {
      continue;
    }
    if (!tensor->layout.contiguous() ||
        !std::ranges::equal(bound.sizes_of_view(i, shape.rank()), shape.all())) {
      return false;
    }
  }
  return true;
}

// The length of a tensor with gaps does not say where it ends, so it may overlap anything.
bool writes_to_an_alias(Parameters parameters, std::span<const Argument> arguments) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    const auto* written = std::get_if<Tensor>(&arguments[i]);
    if (written == nullptr || !parameters[i].writable) continue;
    for (const Argument& argument : arguments) {
      const auto* other = std::get_if<Tensor>(&argument);
      if (other == nullptr || other == written) continue;
      if (!other->layout.dense || !written->layout.dense ||
          other->range().overlaps(written->range()))
        return true;
    }
  }
  return false;
}

// The length of a team's loops is unknown, but is usually its share of the largest tensor. Of
// several, this takes one that is only read.
const Tensor* likely_rows(Parameters parameters, std::span<const Argument> arguments) {
  const Tensor* best = nullptr;
  std::pair<std::uintptr_t, bool> best_rank;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const auto* tensor = std::get_if<Tensor>(&arguments[i]);
    if (tensor == nullptr) continue;
    const std::pair rank(tensor->end() - tensor->begin(), !parameters[i].writable);
    if (rank > best_rank) best = tensor, best_rank = rank;
  }
  return best;
}

// The row must be one whose team has not yet started, and must not push the rows in use out of L2.
// Short rows with many bytes for each thread would lose up to a third on an H100.
detail::TeamRows rows_to_read_ahead(const Tensor& rows, std::uint64_t row_bytes,
                                    std::uint64_t threads, int gpu) {
  constexpr std::uint64_t kLongestRow = 128 << 10;
  constexpr std::uint64_t kMostBytesPerThread = 80;
  constexpr std::uint64_t kLeadOfMultiprocessor = 32 << 10;
  if (!rows.layout.dense || row_bytes == 0 || row_bytes > kLongestRow) return {};
  if (row_bytes < kLongRow && row_bytes > kMostBytesPerThread * threads) return {};
  if (rows.begin() % 16 != 0 || row_bytes % 16 != 0) return {};
  const std::uint64_t lead = kLeadOfMultiprocessor + std::min(row_bytes, kLeadOfMultiprocessor);
  return {.first = rows.begin(),
          .bytes = static_cast<unsigned>(row_bytes),
          .ahead = static_cast<unsigned>(lead * cuda::multiprocessors_of(gpu) / row_bytes)};
}

// Fewer bytes for each thread spend more on barriers; more push the rows out of L1 between loops.
cuda::Geometry deal_to_teams(std::int64_t teams, std::uint64_t row_bytes) {
  const std::uint64_t bytes_per_thread = row_bytes < kLongRow ? 64 : 128;
  const auto wanted = std::clamp<std::uint64_t>(row_bytes / bytes_per_thread, detail::kWarpThreads,
                                                detail::kMaxTeamThreads);
  return {.grid = {static_cast<unsigned>(std::min(teams, kMostBlocks)), 1, 1},
          .block = {static_cast<unsigned>(std::bit_floor(wanted)), 1, 1}};
}

}  // namespace

detail::LaunchSpace launch_space(const jit::Signature& signature, const Indices& indices,
                                 std::span<const Argument> arguments, const BoundArguments& bound,
                                 std::string_view kernel) {
  const jit::Parameter& first = signature.front();
  check_index_range(first, indices.count, kernel);
  detail::LaunchSpace space{.indices = {.count = indices.count}, .views_match = true};
  const bool takes_shape = first.passing == jit::Passing::kIndex;
  if (!takes_shape && !indices.shape) return space;

  const Extents shape = indices.shape.value_or(Extents{indices.count});
  if (shape.rank() != (takes_shape ? first.rank() : 1)) {
    fail<ValueError>("{} takes {} first, and was launched over {}; give {}", kernel,
                     jit::type_name(first), shape.text(),
                     takes_shape ? format_text("{} sizes, as in kernel[x.shape]", first.rank())
                                 : "one number, as in kernel[x.numel()]");
  }
  std::ranges::copy(shape.all(), space.shape);
  if (takes_shape)
    space.views_match = views_match(shape, std::span(signature).subspan(1), arguments, bound);
  return space;
}

cuda::Geometry deal_to_threads(detail::LaunchSpace& space, const jit::Signature& signature,
                               std::span<const Argument> arguments, int gpu) {
  const Parameters parameters = std::span(signature).subspan(1);
  const std::int64_t count = space.indices.count;
  if (signature.front().passing == jit::Passing::kTeam) {
    space.has_aliases = writes_to_an_alias(parameters, arguments);
    const Tensor* rows = likely_rows(parameters, arguments);
    if (rows == nullptr) return deal_to_teams(count, 0);
    const std::uint64_t row_bytes = (rows->end() - rows->begin()) / count;
    const cuda::Geometry geometry = deal_to_teams(count, row_bytes);
    space.team_rows = rows_to_read_ahead(*rows, row_bytes, geometry.block[0], gpu);
    return geometry;
  }

  constexpr std::int64_t kThreads = detail::kThreadsPerBlock;
  constexpr std::int64_t kThreadsToFillAGpu = 1 << 18;
  const std::int64_t batch = detail::batch_size(parameters.data(), parameters.size());
  const bool in_batches = count >= batch * kThreadsToFillAGpu && space.views_match &&
                          !writes_to_an_alias(parameters, arguments);
  const std::int64_t batched =
      in_batches ? std::min(count / (batch * kThreads), kMostBlocks / 2) : 0;
  const std::int64_t left = count - (batched * batch * kThreads);
  const std::int64_t single = std::min(ceil_divide(left, kThreads), kMostBlocks / 2);
  space.indices.batched_blocks = static_cast<unsigned>(batched);
  return {.grid = {static_cast<unsigned>(batched + single), 1, 1}, .block = {kThreads, 1, 1}};
}

std::int64_t largest_tensor(std::span<const Argument> arguments) {
  std::int64_t largest = 0;
  for (const Argument& argument : arguments) {
    if (const auto* tensor = std::get_if<Tensor>(&argument)) {
      largest = std::max(largest, tensor->length);
    }
  }
  return largest;
}

}  // namespace ds_jit::runtime
