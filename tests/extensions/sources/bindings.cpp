// pybind11, TORCH_LIBRARY, exceptions and the standard library, as for torch's own build.

#include <torch/extension.h>

#include <algorithm>
#include <iomanip>
#include <mutex>
#include <random>

using namespace pybind11::literals;
using torch::Tensor;

void bind_tensors(py::module_& m);

namespace {

enum class Mode : uint8_t { kFloor = 3, kCeiling };

int rounded(double value, Mode mode, std::optional<int> limit, const std::string& /*label*/) {
  const int whole = static_cast<int>(mode == Mode::kFloor ? std::floor(value) : std::ceil(value));
  return limit ? std::min(whole, *limit) : whole;
}

int destroyed = 0;
struct Counted {
  ~Counted() { ++destroyed; }
};

void fail(const Tensor& x, const std::string& how) {
  const Counted counted;
  const std::vector<Tensor> held{x, x + 1};
  if (how == "check") TORCH_CHECK(x.dim() == 9, "rank ", x.dim(), " of ", x.scalar_type());
  if (how == "runtime") throw std::runtime_error("thrown " + std::to_string(1.5));
  if (how == "argument") throw std::invalid_argument("bad");
  if (how == "range") std::ignore = held.at(5);
  if (how == "torch") x.view({7, 7});
  if (how == "dispatch") AT_DISPATCH_INTEGRAL_TYPES(x.scalar_type(), "counting", [] {});
}

std::string caught(const Tensor& x, const std::string& how) {
  try {
    fail(x, how);
  } catch (const c10::Error&) {
    return "c10";
  } catch (const std::logic_error& error) {
    return "logic";
  }
  return "nothing";
}

std::string standard_library(std::vector<std::string> words) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  thread_local std::unordered_map<std::string, int> counts;
  counts.clear();
  std::sort(words.begin(), words.end());  // NOLINT(modernize-use-ranges): as in C++17.
  for (const std::string& word : words) ++counts[word];
  const auto shared = std::make_shared<std::map<std::string, int>>(counts.begin(), counts.end());
  const std::function<double(int)> share = [&](int count) {
    return count / static_cast<double>(words.size());
  };
  std::ostringstream text;
  for (const auto& [word, count] : *shared) {
    text << word << '=' << std::fixed << std::setprecision(3) << share(count) << ' ';
  }
  std::mt19937 generator(1);  // NOLINT(bugprone-random-generator-seed)
  char formatted[64];
  std::snprintf(formatted, sizeof(formatted), "%5.2e|%ld|%g|%u", std::stod("1234.5"),
                std::stol("-5000000000"), std::lgamma(3.5), static_cast<unsigned>(generator()));
  return text.str() + formatted;
}

Tensor shifted(const Tensor& x, double by, const std::optional<Tensor>& also) {
  return also ? x + by + *also : x + by;
}

std::tuple<Tensor, int64_t> inferred(Tensor x, at::IntArrayRef shape, bool negate) {
  return {(negate ? -x : x).reshape(shape), x.numel()};
}

}  // namespace

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.doc() = "An extension for the tests";
  m.attr("ANSWER") = ANSWER;
  bind_tensors(m);
  py::enum_<Mode>(m, "Mode").value("FLOOR", Mode::kFloor).value("CEILING", Mode::kCeiling);
  m.def("rounded", &rounded, "Rounds.", py::arg("value"), py::arg("mode") = Mode::kFloor,
        py::kw_only(), "limit"_a = py::none(), "label"_a = "none");
  m.def("other_mode", [](Mode mode) { return mode == Mode::kFloor ? Mode::kCeiling : mode; });
  m.def("kind", [](int8_t) { return "small"; });
  m.def("kind", [](double) { return "real"; });
  m.def("kind", [](const Tensor&) { return "tensor"; });
  m.def("kind", [](const std::vector<std::pair<int, std::string>>&) { return "pairs"; });
  m.def("unsigned", [](uint64_t number) { return number; });
  m.def("inverted", [](const std::map<std::string, int>& map) {
    py::dict result;
    for (const auto& [name, number] : map) result[py::cast(number)] = py::make_tuple(name, true);
    return result;
  });
  m.def("call_back", [](const py::object& function, int number) { return function(number + 1); });
  m.def("undefined", [] { return Tensor(); });
  m.def("remember", [](const std::optional<Tensor>& x) {
    static Tensor& kept = *new Tensor;
    if (x) kept = *x;
    return kept.sizes().vec();
  });
  m.def("fail", &fail, py::call_guard<py::gil_scoped_release>());
  m.def("caught", &caught);
  m.def("destroyed", [] { return destroyed; });
  m.def("standard_library", &standard_library);
  m.def("greet", [](const char* name) {
    std::cout << "hello " << name << ' ' << 1.5 << '\n' << std::flush;
    std::fprintf(stderr, "%s!\n", name);  // NOLINT(modernize-use-std-print)
  });
}

static const auto kOlder = torch::RegisterOperators("host_code_older::inferred", &inferred);

#define LIBRARY(name, m) TORCH_LIBRARY(name, m)
#define LIBRARY_IMPL(name, key, m) TORCH_LIBRARY_IMPL(name, key, m)

LIBRARY(TORCH_EXTENSION_NAME, m) {
  m.def("shifted(Tensor x, float by=1.5, *, Tensor? also=None) -> Tensor");
  m.def("inferred", &inferred);
}

LIBRARY_IMPL(TORCH_EXTENSION_NAME, CPU, m) { m.impl("shifted", TORCH_FN(shifted)); }
