// at::parallel_for and at::parallel_reduce. As in torch's headers, they use threads only in a
// source that is compiled with OpenMP.
#pragma once

#include <cstdint>
#include <vector>

#ifdef _OPENMP
#include <omp.h>
#endif

namespace ds_jit::extension {

#ifdef _OPENMP
constexpr bool kHasOpenMp = true;
#else
constexpr bool kHasOpenMp = false;
#endif

using RangeBody = void (*)(const void* body, int64_t begin, int64_t end);

// Gives each thread at most one share, and rethrows the first exception.
void run_in_parallel(int64_t begin, int64_t end, int64_t grain, RangeBody run, const void* body);

// Sets what at::get_thread_num returns, for a scope.
class ShareNumber {
 public:
  explicit ShareNumber(int number);
  ShareNumber(const ShareNumber&) = delete;
  ShareNumber& operator=(const ShareNumber&) = delete;
  ~ShareNumber();

 private:
  int before_;
};

}  // namespace ds_jit::extension

namespace at {

int get_num_threads();
void set_num_threads(int count);
int get_thread_num();
bool in_parallel_region();

inline void init_num_threads() { get_num_threads(); }

namespace internal {

constexpr int64_t GRAIN_SIZE = 32768;

using ThreadIdGuard = ds_jit::extension::ShareNumber;

inline void lazy_init_num_threads() { init_num_threads(); }

}  // namespace internal

inline int64_t divup(int64_t dividend, int64_t divisor) {
  return (dividend + divisor - 1) / divisor;
}

template <class Body>
void parallel_for(int64_t begin, int64_t end, int64_t grain, const Body& body) {
  if (begin >= end) return;
  if (!ds_jit::extension::kHasOpenMp || end - begin <= grain || end - begin == 1 ||
      in_parallel_region() || get_num_threads() == 1) {
    const internal::ThreadIdGuard first(0);
    body(begin, end);
    return;
  }
  const auto run = [](const void* erased, int64_t first, int64_t last) {
    (*static_cast<const Body*>(erased))(first, last);
  };
  ds_jit::extension::run_in_parallel(begin, end, grain, run, &body);
}

template <class Total, class Body, class Combine>
Total parallel_reduce(int64_t begin, int64_t end, int64_t grain, const Total identity,
                      const Body& body, const Combine& combine) {
  if (begin >= end) return identity;
  if (!ds_jit::extension::kHasOpenMp || end - begin <= grain || in_parallel_region() ||
      get_num_threads() == 1) {
    const internal::ThreadIdGuard first(0);
    return body(begin, end, identity);
  }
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
