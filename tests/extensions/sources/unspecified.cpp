// Results that C++ leaves to the library. test_like_gcc.py compares them with g++'s.

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <deque>
#include <map>
#include <numeric>
#include <queue>
#include <random>
#include <sstream>
#include <string>
#include <unordered_map>
#include <unordered_set>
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
  const auto add_many = [&](const char* name, auto distribution) {
    for (int count = 0; count < 2001; ++count) results[name].push_back(distribution(engine));
    std::stringstream saved;
    saved << distribution;
    decltype(distribution) restored;
    saved >> restored;
    add(name, restored);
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
  const std::vector<float> edges{1, 2, 6, 7}, heights{1, 3, 2, 5};
  add("piecewise",
      std::piecewise_constant_distribution<float>(edges.begin(), edges.end(), heights.begin()));
  add("piecewise",
      std::piecewise_linear_distribution<double>(edges.begin(), edges.end(), heights.begin()));
  for (const double size : {0.25, 1.0, 11.5, 12.0, 40.75, 3000.0}) {
    add_many("gamma", std::gamma_distribution(size, 2.0));
    add_many("gamma", std::gamma_distribution<float>(static_cast<float>(size)));
    add_many("chi_squared", std::chi_squared_distribution(size));
    add_many("student_t", std::student_t_distribution(size));
    add_many("fisher_f", std::fisher_f_distribution(size, 3.0));
    add_many("poisson", std::poisson_distribution(size));
  }
  for (const double chance : {0.03125, 0.3, 0.5, 0.875}) {
    add_many("geometric", std::geometric_distribution(chance));
    for (const int trials : {1, 16, 29, 100, 5000}) {
      add_many("binomial", std::binomial_distribution(trials, chance));
      add_many("negative_binomial", std::negative_binomial_distribution<int64_t>(trials, chance));
    }
  }
  for (const int count : {0, 1, 2, 3, 100, 101, 70000}) {
    std::vector<int> items(count);
    std::iota(items.begin(), items.end(), 0);
    for (const int wanted : {0, 1, 2, 99, 101}) {
      std::sample(items.begin(), items.end(), std::back_inserter(results["sample"]), wanted,
                  engine);
    }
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

// The order in which a loop meets the elements, after each of some changes.
template <class Key>
auto met(const std::vector<Key>& keys, size_t reserved, float load) {
  std::vector<std::vector<std::pair<Key, size_t>>> orders;
  const auto fill_and_change = [&](auto map) {
    const auto note = [&](const auto& each) { orders.emplace_back(each.begin(), each.end()); };
    map.max_load_factor(load);
    if (reserved > 0) map.reserve(reserved);
    for (size_t index = 0; index < keys.size(); ++index) map.emplace(keys[index], index);
    note(map);
    auto copy = map;
    for (size_t index = 0; index < keys.size(); index += 3) copy.erase(keys[index]);
    for (const Key& key : keys) copy.emplace_hint(copy.find(key), key, 0);
    note(copy);
    copy.rehash(reserved);
    note(copy);
    decltype(map) moved, merged;
    for (size_t index = 0; index < keys.size(); index += 2) {
      if (index % 4 == 0) moved.insert(copy.extract(keys[index]));
      if (index % 4 == 2) moved.insert(moved.find(keys[index]), copy.extract(keys[index]));
    }
    note(moved);
    merged.merge(moved);
    merged.merge(map);
    note(merged);
    if (keys.size() > 2) moved = {{keys[0], 0}, {keys[1], 1}, {keys[2], 2}};
    note(moved);
    decltype(map) filled(orders[0].begin(), orders[0].end(), reserved), added;
    note(filled);
    for (auto* each : {&filled, &added}) {
      each->max_load_factor(load);
      if (keys.size() > 1) each->insert({{keys[0], 0}, {keys[1], 1}});
      each->insert(orders[1].begin(), orders[1].end());
      note(*each);
    }
    if (keys.size() > 2) note(decltype(map){{keys[0], 0}, {keys[1], 1}, {keys[2], 2}});
  };
  fill_and_change(std::unordered_map<Key, size_t>());
  fill_and_change(std::unordered_multimap<Key, size_t>());
  const std::unordered_set<Key> set(keys.begin(), keys.end());
  const std::unordered_multiset bag(keys.begin(), keys.end());
  return std::tuple(orders, std::vector(set.begin(), set.end()),
                    std::vector(bag.begin(), bag.end()));
}

struct Digits {
  Digits(int first, int second) : value((10 * first) + second) {}
  [[nodiscard]] Digits with(int first, int second) const {
    return {value, Digits(first, second).value};
  }
  friend Digits operator-(Digits left, Digits right) { return {left.value, right.value}; }
  Digits operator*(const Digits& right) const { return {value, right.value}; }
  Digits operator<<(Digits right) const { return {value, right.value}; }
  Digits operator[](int right) const { return {value, right}; }
  Digits operator()(int first, int second) const { return with(first, second); }
  Digits operator&&(Digits right) const { return {value, right.value}; }
  Digits operator+=(Digits right) const { return {value, right.value}; }
  int operator<(Digits right) const { return Digits(value, right.value).value; }

  int value;
};

// Each number has its arguments' turns as its digits.
std::map<std::string, double> evaluated() {
  int turn = 0;
  const auto next = [&] { return turn++ % 9; };
  const auto wrapped = [&] { return Digits(0, next()); };
  const auto joined = [](auto... digits) { return (digits + ... + std::string()); };
  const auto digit = [&] { return std::to_string(next()); };
  std::map<std::string, double> numbers;
  const auto note = [&](const char* name, double number) { numbers[name] = number, turn = 0; };
  note("constructor", Digits(next(), next()).value);
  note("braces", Digits{next(), next()}.value);
  note("method", wrapped().with(next(), next()).value);
  note("lambda", std::stod(joined(digit(), digit(), digit())));
  note("pair", std::make_pair(next(), next()).first);
  note("new", std::make_unique<Digits>(next(), next())->value);
  note("operator", (wrapped() - Digits(1, next())).value);
  note("shift", (wrapped() << wrapped()).value);
  note("numbers", next() - (2 * next()));
  note("member operator", (wrapped() * wrapped() * wrapped()).value);
  note("comparison", wrapped() < wrapped());
  note("subscript", wrapped()[next()].value);
  note("function object", wrapped()(next(), next()).value);
  note("and", (wrapped() && wrapped()).value);
  note("assignment", (wrapped() += wrapped()).value);
  const auto real = [&] { return std::stod(digit()) + 2; };
  note("library", std::atan2(next(), next()));
  note("built in", pow(real(), real()));
  note("built in, nested", turn > 0 ? 0 : fma(real(), copysign(real(), 3 - real()), 0.5));
  note("built in, with a temporary", __builtin_fmod(std::stod(digit() + "7"), real()));
  note("built in, of memory", memcmp(digit().c_str(), digit().c_str(), 2) > 0 ? 1 : 0);
  int difference = 0;
  const bool overflows = __builtin_sub_overflow(next(), next(), &difference);
  note("built in, generic", overflows ? 0 : difference);
  return numbers;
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
  m.def("evaluated", evaluated);
  m.def("ordered", ordered);
  m.def("met_int", met<int64_t>);
  m.def("met_float", met<double>);
  m.def("met_str", met<std::string>);
  m.def("worst_keys", worst_keys);
}
// NOLINTEND(modernize-replace-random-shuffle)
