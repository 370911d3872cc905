// Results that C++ leaves to the library. test_like_gcc.py compares them with g++'s.

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <cstdint>
#include <deque>
#include <map>
#include <numeric>
#include <queue>
#include <random>
#include <string>
#include <vector>

// NOLINTBEGIN(modernize-replace-random-shuffle)
namespace {

using Results = std::map<std::string, std::vector<long double>>;

template <class Engine>
Results drawn(unsigned seed) {
  Results results;
  Engine engine(seed);
  const auto add = [&](const char* name, auto distribution) {
    for (int count = 0; count < 101; ++count) results[name].push_back(distribution(engine));
  };
  for (int bits = 1; bits <= 64; ++bits) {
    const uint64_t all = UINT64_MAX >> (64 - bits);
    add("uniform_int", std::uniform_int_distribution<uint64_t>(0, all));
    add("uniform_int", std::uniform_int_distribution<uint64_t>(all / 5, all));
  }
  add("uniform_int", std::uniform_int_distribution(-7, 3));
  add("uniform_int", std::uniform_int_distribution<short>(5, 5));
  add("uniform_int", std::uniform_int_distribution<int64_t>(INT64_MIN));
  add("uniform_real", std::uniform_real_distribution<float>(-2, 3));
  add("uniform_real", std::uniform_real_distribution<double>());
  add("bernoulli", std::bernoulli_distribution(0.3));
  add("normal", std::normal_distribution<float>(1, 2));
  add("normal", std::normal_distribution<double>());
  add("lognormal", std::lognormal_distribution<double>(1, 0.5));
  add("exponential", std::exponential_distribution<double>(3));
  add("weibull", std::weibull_distribution<double>(2, 3));
  add("extreme_value", std::extreme_value_distribution<double>(2, 3));
  add("cauchy", std::cauchy_distribution<double>(2, 3));
  add("discrete", std::discrete_distribution<int>({1, 0, 5, 2}));
  for (const int count : {0, 1, 2, 3, 100, 101, 70000}) {
    std::vector<int> items(count);
    std::iota(items.begin(), items.end(), 0);
    std::shuffle(items.begin(), items.end(), engine);
    std::srand(seed);
    std::random_shuffle(items.begin(), items.end());
    items.resize(std::min(count, 200));
    results["shuffle"].insert(results["shuffle"].end(), items.begin(), items.end());
  }
  return results;
}

// Where each algorithm puts the indices of `keys`.
std::map<std::string, std::deque<int>> ordered(const std::vector<int>& keys, int nth) {
  const auto less = [&](int a, int b) { return keys[a] < keys[b]; };
  std::deque<int> indices(keys.size());
  std::iota(indices.begin(), indices.end(), 0);
  std::map<std::string, std::deque<int>> results;
  const auto add = [&](const char* name, auto reorder) {
    auto& result = results[name] = indices;
    reorder(result.begin(), result.end());
  };
  add("sort", [&](auto first, auto last) { std::sort(first, last, less); });
  add("nth_element",
      [&](auto first, auto last) { std::nth_element(first, first + nth, last, less); });
  add("partial_sort",
      [&](auto first, auto last) { std::partial_sort(first, first + nth, last, less); });
  add("partial_sort_copy", [&](auto first, auto /*last*/) {
    std::partial_sort_copy(indices.begin(), indices.end(), first, first + nth, less);
  });
  add("make_heap", [&](auto first, auto last) { std::make_heap(first, last, less); });
  add("priority_queue", [&](auto first, auto last) {
    std::priority_queue<int, std::vector<int>, decltype(less)> queue(less);
    for (const int index : indices) queue.push(index);
    for (; first != last; queue.pop()) *first++ = queue.top();
  });
  return results;
}

// McIlroy's adversary: keys that make std::sort or std::nth_element give up partitioning.
std::vector<int> worst_keys(int count, bool selects) {
  std::vector<int> keys(count, count), indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  int fixed = 0, candidate = 0;
  const auto less = [&](int a, int b) {
    if (keys[a] == count && keys[b] == count) keys[a == candidate ? a : b] = fixed++;
    if (keys[a] == count || keys[b] == count) candidate = keys[a] == count ? a : b;
    return keys[a] < keys[b];
  };
  if (selects) {
    std::nth_element(indices.begin(), indices.begin() + (count / 2), indices.end(), less);
  } else {
    std::sort(indices.begin(), indices.end(), less);
  }
  return keys;
}

}  // namespace

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("mt19937", drawn<std::mt19937>);
  m.def("mt19937_64", drawn<std::mt19937_64>);
  m.def("ranlux24", drawn<std::ranlux24>);
  m.def("default_random_engine", drawn<std::default_random_engine>);
  m.def("ordered", ordered);
  m.def("worst_keys", worst_keys);
}
// NOLINTEND(modernize-replace-random-shuffle)
