// The rest of <stdlib.h> and <math.h> that zig's copy of musl leaves out, with glibc's results, and
// the atomic operations that are too wide for one instruction.

#include <algorithm>
#include <cinttypes>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <vector>

#include "futex.h"

namespace {

// Each number is the sum of those 3 and 31 places before it.
class AdditiveGenerator {
 public:
  void seed(unsigned seed) {
    const std::scoped_lock lock(lock_);
    restart(seed);
  }

  int draw() {
    const std::scoped_lock lock(lock_);
    if (count_ == 0) restart(1);
    return static_cast<int>(advance() >> 1);
  }

 private:
  static constexpr size_t kLongLag = 31, kShortLag = 3;

  void restart(unsigned seed) {
    constexpr long kMultiplier = 16807;
    long word = static_cast<int>(seed == 0 ? 1 : seed);
    for (unsigned& each : past_) {
      each = word;
      word = ((word * kMultiplier % INT_MAX) + INT_MAX) % INT_MAX;
    }
    for (count_ = 0; count_ < 10 * kLongLag;) advance();
  }

  unsigned advance() {
    const size_t place = count_++;
    return past_[(place + kShortLag) % kLongLag] += past_[place % kLongLag];
  }

  ds_jit::extension::SmallLock lock_;
  size_t count_ = 0;
  unsigned past_[kLongLag]{};
};

constinit AdditiveGenerator generator;

unsigned short state48[3];

uint64_t advance48(unsigned short* state) {
  constexpr size_t kBytes = 6;
  uint64_t bits = 0;
  std::memcpy(&bits, state, kBytes);
  bits = (bits * 0x5deece66d) + 0xb;
  std::memcpy(state, &bits, kBytes);
  return bits << 16;
}

ds_jit::extension::SmallLock wide_atomics_lock;

}  // namespace

extern "C" {

int rand() { return generator.draw(); }
long random() { return generator.draw(); }
void srand(unsigned seed) { generator.seed(seed); }
void srandom(unsigned seed) { generator.seed(seed); }

int rand_r(unsigned* state) {
  const auto draw = [&](int bits) {
    *state = (*state * 1103515245) + 12345;
    return static_cast<int>(*state >> 16) & ((1 << bits) - 1);
  };
  const int high = draw(11);
  const int middle = draw(10);
  return (high << 20) | (middle << 10) | draw(10);
}

double erand48(unsigned short* state) { return static_cast<double>(advance48(state)) * 0x1p-64; }
long nrand48(unsigned short* state) { return static_cast<long>(advance48(state) >> 33); }
long jrand48(unsigned short* state) { return static_cast<long>(advance48(state)) >> 32; }
double drand48() { return erand48(state48); }
long lrand48() { return nrand48(state48); }
long mrand48() { return jrand48(state48); }

void srand48(long seed) {
  state48[0] = 0x330e;
  std::memcpy(&state48[1], &seed, sizeof(int));
}

int abs(int number) { return __builtin_abs(number); }
long labs(long number) { return __builtin_labs(number); }
long long llabs(long long number) { return __builtin_llabs(number); }
intmax_t imaxabs(intmax_t number) { return __builtin_labs(number); }
div_t div(int a, int b) { return {a / b, a % b}; }
ldiv_t ldiv(long a, long b) { return {a / b, a % b}; }
lldiv_t lldiv(long long a, long long b) { return {a / b, a % b}; }

// glibc's keeps the order of equal items.
void qsort_r(void* items, size_t count, size_t size,
             int (*compare)(const void*, const void*, void*), void* context) {
  auto* const first = static_cast<char*>(items);
  const std::vector<char> before(first, first + (count * size));
  std::vector<const char*> order(count);
  for (size_t index = 0; index < count; ++index) order[index] = &before[index * size];
  std::ranges::stable_sort(order, [&](auto* a, auto* b) { return compare(b, a, context) > 0; });
  for (size_t index = 0; index < count; ++index) {
    std::memcpy(first + (index * size), order[index], size);
  }
}

void qsort(void* items, size_t count, size_t size, int (*compare)(const void*, const void*)) {
  const auto forward = [](const void* a, const void* b, void* function) {
    return (*static_cast<decltype(compare)*>(function))(a, b);
  };
  qsort_r(items, count, size, forward, static_cast<void*>(&compare));
}

void* bsearch(const void* key, const void* items, size_t count, size_t size,
              int (*compare)(const void*, const void*)) {
  for (size_t low = 0, high = count; low < high;) {
    const size_t middle = (low + high) / 2;
    char* const item = const_cast<char*>(static_cast<const char*>(items)) + (middle * size);
    const int order = compare(key, item);
    if (order == 0) return item;
    order < 0 ? high = middle : low = middle + 1;
  }
  return nullptr;
}

// Clang lets no function have these names.
void load_wide(size_t, void*, void*, int) asm("__atomic_load");
void store_wide(size_t, void*, void*, int) asm("__atomic_store");
void exchange_wide(size_t, void*, void*, void*, int) asm("__atomic_exchange");
bool replace_wide(size_t, void*, void*, void*, int, int) asm("__atomic_compare_exchange");

void load_wide(size_t bytes, void* object, void* result, int /*order*/) {
  const std::scoped_lock lock(wide_atomics_lock);
  std::memcpy(result, object, bytes);
}

void store_wide(size_t bytes, void* object, void* value, int order) {
  load_wide(bytes, value, object, order);
}

void exchange_wide(size_t bytes, void* object, void* value, void* result, int /*order*/) {
  const std::scoped_lock lock(wide_atomics_lock);
  std::memmove(result, value, bytes);
  std::swap_ranges(static_cast<char*>(object), static_cast<char*>(object) + bytes,
                   static_cast<char*>(result));
}

bool replace_wide(size_t bytes, void* object, void* expected, void* value, int /*order*/,
                  int /*order_of_failure*/) {
  const std::scoped_lock lock(wide_atomics_lock);
  const bool is_equal = std::memcmp(object, expected, bytes) == 0;
  std::memcpy(is_equal ? object : expected, is_equal ? value : object, bytes);
  return is_equal;
}

}  // extern "C"

// The gamma function is negative from -1 to 0, from -3 to -2, and so on.
extern "C" double lgamma_r(double x, int* sign) {
  *sign = x < 0 && std::fmod(std::floor(x), 2) != 0 ? -1 : 1;
  return std::lgamma(x);
}
