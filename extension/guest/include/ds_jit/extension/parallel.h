// at::parallel_for and at::parallel_reduce, on torch's threads.
#pragma once

#include <ds_jit/extension/options.h>

#include <vector>

namespace ds_jit::extension {

using RangeBody = void (*)(const void* body, int64_t begin, int64_t end);

// Gives each thread at most one piece, and rethrows the first exception.
void run_in_parallel(int64_t begin, int64_t end, int64_t grain, RangeBody run, const void* body);

}  // namespace ds_jit::extension

namespace at {

namespace internal {
constexpr int64_t GRAIN_SIZE = 32768;
}

int get_num_threads();
int get_thread_num();
bool in_parallel_region();

inline int64_t divup(int64_t dividend, int64_t divisor) { return ceil_div(dividend, divisor); }

template <class Body>
void parallel_for(int64_t begin, int64_t end, int64_t grain, const Body& body) {
  const auto run = [](const void* erased, int64_t first, int64_t last) {
    (*static_cast<const Body*>(erased))(first, last);
  };
  ds_jit::extension::run_in_parallel(begin, end, grain, run, &body);
}

template <class Total, class Body, class Combine>
Total parallel_reduce(int64_t begin, int64_t end, int64_t grain, const Total identity,
                      const Body& body, const Combine& combine) {
  if (begin >= end) return identity;
  if (end - begin <= grain || in_parallel_region()) return body(begin, end, identity);
  struct Part {  // Not std::vector<bool>, whose items share bytes.
    Total total;
  };
  std::vector<Part> parts(get_num_threads(), Part{identity});
  parallel_for(begin, end, grain, [&](int64_t first, int64_t last) {
    parts[get_thread_num()].total = body(first, last, identity);
  });
  Total total = identity;
  for (const Part& part : parts) total = combine(total, part.total);
  return total;
}

}  // namespace at
