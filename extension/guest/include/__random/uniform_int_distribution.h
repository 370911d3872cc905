// Gives a seed the numbers that it has in torch's build with GCC.
#pragma once

#define uniform_int_distribution __libcxx_uniform_int_distribution
#include_next <__random/uniform_int_distribution.h>
#undef uniform_int_distribution

namespace ds_jit::extension {

template <class Engine>
constexpr uint64_t kEngineRange = Engine::max() - Engine::min();

// Lemire's method, for an engine that fills a Word.
template <class Word, class Engine>
uint64_t draw_by_multiplying(Engine& engine, Word count) {
  __uint128_t product = 0;
  do {
    product = static_cast<__uint128_t>(engine()) * count;
  } while (static_cast<Word>(product) < count && static_cast<Word>(product) < -count % count);
  return static_cast<uint64_t>(product >> std::numeric_limits<Word>::digits);
}

// A number from 0 to `largest`.
template <class Engine>
uint64_t draw(Engine& engine, uint64_t largest) {
  constexpr uint64_t kRange = kEngineRange<Engine>;
  const auto next = [&]() -> uint64_t { return engine() - Engine::min(); };
  if (largest == kRange) return next();
  if constexpr (kRange < UINT64_MAX) {
    while (largest > kRange) {
      const uint64_t high = draw(engine, largest / (kRange + 1)) * (kRange + 1);
      if (const uint64_t low = next(); low <= largest - high) return high + low;
    }
  }
  if constexpr (kRange == UINT64_MAX) return draw_by_multiplying<uint64_t>(engine, largest + 1);
  if constexpr (kRange == UINT32_MAX) return draw_by_multiplying<uint32_t>(engine, largest + 1);
  for (const uint64_t share = kRange / (largest + 1);;) {
    if (const uint64_t number = next() / share; number <= largest) return number;
  }
}

}  // namespace ds_jit::extension

_LIBCPP_BEGIN_NAMESPACE_STD

template <class Int = int>
class uniform_int_distribution : public __libcxx_uniform_int_distribution<Int> {
  using Base = __libcxx_uniform_int_distribution<Int>;

 public:
  using typename Base::param_type;

  uniform_int_distribution() = default;
  explicit uniform_int_distribution(Int a, Int b = numeric_limits<Int>::max()) : Base(a, b) {}
  explicit uniform_int_distribution(const param_type& limits) : Base(limits) {}

  template <class Engine>
  Int operator()(Engine& engine) {
    return (*this)(engine, this->param());
  }

  template <class Engine>
  Int operator()(Engine& engine, const param_type& limits) {
    const auto a = static_cast<uint64_t>(limits.a()), b = static_cast<uint64_t>(limits.b());
    return static_cast<Int>(a + ds_jit::extension::draw(engine, b - a));
  }
};

_LIBCPP_END_NAMESPACE_STD
