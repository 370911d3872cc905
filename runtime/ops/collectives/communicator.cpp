#include "runtime/ops/collectives/communicator.h"

#include <algorithm>
#include <array>
#include <functional>
#include <span>
#include <vector>

#include "base/arithmetic.h"
#include "base/error.h"
#include "kernels_src/ops/collectives/arguments.h"

namespace ds_jit::runtime::collectives {
namespace {

namespace kernels = ds_jit::collectives;

constexpr std::int64_t kBytesPerThread = 1 << 17;
constexpr std::int64_t kSliceAlignment = 128;
// Below this, a second barrier costs more than it saves to share the additions out.
constexpr std::int64_t kLeastBytesToScatter = 1 << 15;

const ShippedKernel sum_kernel({.file = "ops/collectives/sum_cpu.cpp",
                                .function = "collectives::sum_ranks",
                                .variants = each_of(kFloatTypes),
                                .ops = {&shm_comm_op}});

// In bytes, from the start of a chunk or a buffer.
struct Slice {
  std::int64_t begin, end;
  [[nodiscard]] std::int64_t bytes() const { return end - begin; }
};

// As much of a tensor as fits in a buffer, and the two ways to reduce it.
struct Chunk {
  Host& host;
  Exchange& exchange;
  const Kernel& kernel;
  Exchange::Subject subject;
  char* data;
  std::int64_t bytes;

  // Every rank sums all of it.
  void reduce_in_one_round() const {
    const Slice all{0, bytes};
    send({&all, 1});
    sum(all, exchange.rank(), exchange.rank());
  }

  // A reduce-scatter and an all-gather: each rank sums one slice, and writes the sum over all of
  // its terms. Reading them has just brought those cache lines to its core, whereas another buffer
  // would have to be taken from its last readers. Between chiplets, that doubles the time.
  void reduce_in_two_rounds() const {
    const Slice own = slice_of(exchange.rank());
    const std::array<Slice, 2> others{{{0, own.begin}, {own.end, bytes}}};
    send(others);
    sum(own, 0, exchange.ranks() - 1);
    const auto gather = [&] {
      const char* const sums = exchange.received_from(exchange.rank());
      exchange.finish_round(subject);
      for (const Slice& slice : others) copy(sums, data, slice);
    };
    host.run_slow(std::cref(gather));
  }

  [[nodiscard]] Slice slice_of(int rank) const {
    const std::int64_t share = round_up(ceil_divide(bytes, exchange.ranks()), kSliceAlignment);
    return {std::min(rank * share, bytes), std::min((rank + 1) * share, bytes)};
  }

  void send(std::span<const Slice> slices) const {
    const auto work = [&] {
      for (const Slice& slice : slices) copy(data, exchange.outbox(), slice);
      exchange.finish_round(subject);
    };
    host.run_slow(std::cref(work));
  }

  void sum(const Slice& slice, int first_replaced, int last_replaced) const {
    std::vector<void*> terms(exchange.ranks());
    for (int rank = 0; rank < exchange.ranks(); ++rank) {
      terms[rank] = (rank == exchange.rank() ? data : exchange.received_from(rank)) + slice.begin;
    }
    const kernels::Sum sum{
        .terms = terms.data(),
        .ranks = exchange.ranks(),
        .length = static_cast<int>(slice.bytes() / traits_of(subject.dtype).size),
        .first_replaced = first_replaced,
        .last_replaced = last_replaced};
    const std::array<Argument, 1> arguments{bytes_of(sum)};
    const Indices tiles{.count = ceil_divide(sum.length, kernels::kTileElements),
                        .elements = sum.length};
    kernel.launch(host, tiles, arguments);
  }

  void copy(const char* from, char* to, const Slice& slice) const {
    struct Ends {
      const char* from;
      char* to;
    } ends{from + slice.begin, to + slice.begin};
    const Host::RangeFunction copy_range = [](std::int64_t begin, std::int64_t end, void* context) {
      const Ends& ends = *static_cast<Ends*>(context);
      std::copy(ends.from + begin, ends.from + end, ends.to + begin);
    };
    if (slice.bytes() <= kBytesPerThread) return copy_range(0, slice.bytes(), &ends);
    host.parallel_for(slice.bytes(), kBytesPerThread, copy_range, &ends);
  }
};

void reduce_in_chunks(Host& host, Exchange& exchange, const Tensor& tensor, size_t group) {
  const Kernel& kernel = sum_kernel.on(tensor.device, {tensor.dtype});
  char* data = static_cast<char*>(tensor.data);
  std::int64_t left = tensor.length * traits_of(tensor.dtype).size;
  do {  // An empty tensor takes a round too, in case another rank's is not empty.
    const std::int64_t bytes = std::min(left, exchange.buffer_bytes());
    const Chunk chunk{host, exchange, kernel, {tensor.length, tensor.dtype, group}, data, bytes};
    if (bytes >= kLeastBytesToScatter) {
      chunk.reduce_in_two_rounds();
    } else {
      chunk.reduce_in_one_round();
    }
    data += bytes;
    left -= bytes;
  } while (left > 0);
}

}  // namespace

const Op shm_comm_op{.name = "deepspeed_shm_comm"};

void Communicator::all_reduce(Host& host, const Tensor& tensor, const std::string& group) {
  if (!tensor.device.is_cpu() || !tensor.layout.contiguous() ||
      std::ranges::count(kFloatTypes, tensor.dtype) == 0) {
    fail<ValueError>("tensor must be contiguous, on the CPU, and float32, float16 or bfloat16");
  }
  require_connected();
  try {
    if (is_busy_.test_and_set()) {
      fail<Error>(
          "two threads are in an all-reduce at once, so the ranks cannot tell which calls "
          "belong together; make the calls one after another");
    }
    reduce_in_chunks(host, *this, tensor, std::hash<std::string>()(group));
  } catch (...) {
    leave();
    throw;
  }
  is_busy_.clear();
  host.mark_written({&tensor.owner, 1});
}

}  // namespace ds_jit::runtime::collectives
