// pybind11's classes, as for the real library.

#include <pybind11/operators.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>
#include <pybind11/stl_bind.h>

namespace py = pybind11;
using namespace py::literals;

namespace {

int alive = 0;

struct Counter {
  explicit Counter(int start = 0) : value(start) { ++alive; }
  Counter(const Counter& other) : Counter(other.value) {}
  Counter& operator=(const Counter&) = default;
  ~Counter() { --alive; }

  int bump() { return ++value; }
  int bump(int by) { return value += by; }
  int doubled() const noexcept { return 2 * value; }
  Counter& set_doubled(int twice) { return value = twice / 2, *this; }

  int value;
  const char* label = "counter";
  static inline int step = 1;
};

struct Box {
  Counter inner{7};
  std::vector<Counter> several{Counter(1), Counter(2)};
  Counter* borrowed = nullptr;
};

struct Point {
  Point operator+(const Point& other) const { return {x + other.x, y + other.y}; }
  Point operator-() const { return {-x, -y}; }
  Point& operator*=(double factor) { return x *= factor, y *= factor, *this; }
  friend Point operator*(double factor, Point point) { return point *= factor; }
  bool operator==(const Point& other) const { return x == other.x && y == other.y; }
  bool operator<(const Point& other) const { return x < other.x; }

  double x, y;
};

struct Animal {
  virtual ~Animal() = default;
  virtual std::string sound(int times) const = 0;
  virtual const std::string& kind() const { return name; }
  std::string name = "animal";
};
struct Tagged {
  int tag = 5;
};
struct Unbound {
  int hidden() const { return number; }
  int number = 11;
};
struct Dog : Tagged, Unbound, Animal {
  std::string sound(int times) const override { return "woof" + std::to_string(times); }
};
struct AnimalInPython : Animal {
  std::string sound(int times) const override {
    PYBIND11_OVERRIDE_PURE(std::string, Animal, sound, times);
  }
  const std::string& kind() const override {
    PYBIND11_OVERRIDE(const std::string&, Animal, kind, );
  }
};

struct Node : std::enable_shared_from_this<Node> {
  Counter counted;
};
std::shared_ptr<Node> kept_node;

struct Singleton {
  static Singleton& get() { return *new Singleton; }

 private:
  ~Singleton() = default;
};

struct OnlyMoved {
  std::unique_ptr<int> number = std::make_unique<int>(3);
};

struct Referenced {
  int references = 0;
  Counter counted;
};

struct Grid {
  float cells[2][3] = {{1, 2, 3}, {4, 5, 6}};
};
struct SubGrid : Grid {};

enum class Mode : uint8_t { kFloor = 3, kCeiling };
enum Flag { kRead = 1, kWrite = 2 };

using Shorts = std::vector<short>;
using Table = std::map<std::string, short>;

}  // namespace

template <class Type>
class Intrusive {
 public:
  explicit Intrusive(Type* value = nullptr) : value_(value) {
    if (value_ != nullptr) ++value_->references;
  }
  Intrusive(const Intrusive& other) : Intrusive(other.value_) {}
  Intrusive& operator=(Intrusive other) { return std::swap(value_, other.value_), *this; }
  ~Intrusive() {
    if (value_ != nullptr && --value_->references == 0) delete value_;
  }
  Type* get() const { return value_; }

 private:
  Type* value_;
};

PYBIND11_DECLARE_HOLDER_TYPE(Type, Intrusive<Type>, true)
PYBIND11_MAKE_OPAQUE(Shorts)
PYBIND11_MAKE_OPAQUE(Table)

static void bind_values(py::module_& m) {
  m.def("alive", [] { return alive; });
  py::class_<Counter>(m, "Counter", "Counts.")
      .def(py::init<int>(), "start"_a = 0)
      .def(py::init(
               [](const std::string& text) { return std::make_unique<Counter>(std::stoi(text)); }),
           py::call_guard<py::gil_scoped_release>())
      .def(py::init([](int a, int b) { return a == b ? nullptr : new Counter(a + b); }))
      .def("bump", py::overload_cast<>(&Counter::bump))
      .def("bump", py::overload_cast<int>(&Counter::bump), py::kw_only(), "by"_a)
      .def("__repr__", [](const Counter& self) { return "Counter " + std::to_string(self.value); })
      .def_readwrite("value", &Counter::value, "The count.")
      .def_readonly("label", &Counter::label)
      .def_property("doubled", &Counter::doubled, &Counter::set_doubled)
      .def_readwrite_static("step", &Counter::step)
      .def_property_readonly_static("owner", [](const py::object& owner) { return owner; })
      .def_static("of", [](int start) { return Counter(start); })
      .def_static("of", [](int a, int b) { return Counter(a * b); })
      .def(py::pickle([](const Counter& self) { return py::make_tuple(self.value); },
                      [](const py::tuple& state) { return Counter(state[0].cast<int>()); }));
  py::implicitly_convertible<int, Counter>();
  m.def("step", [] { return Counter::step; });
  m.def("reset", [](Counter& counter) { counter.value = 0; });
  m.def("value_of",
        [](const Counter* counter) { return counter != nullptr ? counter->value : -1; });
  m.def("last", [](std::vector<Counter> all) { return all.back(); });
  m.def("same", [](Counter* counter) { return counter; });
  m.def("is_counter", [](py::handle value) { return py::isinstance<Counter>(value); });
  m.def("unbound", [] { return Unbound(); });

  using Policy = py::return_value_policy;
  const auto inner = [](Box& self) -> Counter& { return self.inner; };
  py::class_<Box>(m, "Box", py::dynamic_attr())
      .def(py::init<>())
      .def_readwrite("inner", &Box::inner)
      .def_readwrite("several", &Box::several)
      .def("copied", inner)
      .def("referred", inner, Policy::reference)
      .def(
          "borrow", [](Box& self, Counter* other) { self.borrowed = other; },
          py::keep_alive<1, 2>())
      .def(
          "__iter__",
          [](Box& self) { return py::make_iterator(self.several.begin(), self.several.end()); },
          py::keep_alive<0, 1>())
      .def(py::pickle(
          [](const py::object& self) { return py::make_tuple(self.attr("__dict__")); },
          [](const py::tuple& state) { return std::make_pair(Box(), state[0].cast<py::dict>()); }));

  py::class_<Point>(m, "Point", py::is_final())
      .def(py::init<double, double>())
      .def_property_readonly("xy", [](const Point& self) { return std::pair(self.x, self.y); })
      .def(py::self + py::self)
      .def(-py::self)
      .def(py::self *= double())
      .def(double() * py::self)
      .def(py::self == py::self)
      .def(py::self < py::self);

  py::class_<OnlyMoved>(m, "OnlyMoved").def("number", [](OnlyMoved& self) { return *self.number; });
  m.def("moved", [] { return OnlyMoved(); });
  m.def("not_copied", []() -> OnlyMoved& {
    static OnlyMoved only;
    return only;
  });
}

static void bind_hierarchy(py::module_& m) {
  py::class_<Animal, AnimalInPython, std::shared_ptr<Animal>>(m, "Animal")
      .def(py::init<>())
      .def("sound", &Animal::sound)
      .def("kind", &Animal::kind)
      .def_readwrite("name", &Animal::name);
  py::class_<Tagged, std::shared_ptr<Tagged>>(m, "Tagged")
      .def(py::init<>())
      .def_readwrite("tag", &Tagged::tag);
  py::class_<Dog, Animal, Tagged, std::shared_ptr<Dog>>(m, "Dog")
      .def(py::init<>())
      .def("hidden", &Dog::hidden)
      .def_readonly("number", &Dog::number);
  const auto describe = [](const Animal& animal) { return animal.kind() + " " + animal.sound(2); };
  m.def("describe", describe)
      .def("describe_freely", describe, py::call_guard<py::gil_scoped_release>());
  m.def("tag_of", [](const std::shared_ptr<Tagged>& given) { return given->tag; });
  m.def("new_dog", []() -> Animal* { return new Dog; });
  m.def("shared_dog", []() -> std::shared_ptr<Animal> { return std::make_shared<Dog>(); });
}

static void bind_holders(py::module_& m) {
  py::class_<Node, std::shared_ptr<Node>>(m, "Node").def(py::init<>());
  m.def("keep", [](std::shared_ptr<Node> node) { kept_node = std::move(node); });
  m.def("keep_from_this", [](Node& node) { kept_node = node.shared_from_this(); });
  m.def("kept", [] { return kept_node; });
  m.def("kept_pointer", [] { return kept_node.get(); });

  py::class_<Singleton, std::unique_ptr<Singleton, py::nodelete>>(m, "Singleton")
      .def_static("get", [] { return &Singleton::get(); });

  py::class_<Referenced, Intrusive<Referenced>>(m, "Referenced").def(py::init<>());
  m.def("references", [](const Intrusive<Referenced>& given) { return given.get()->references; });
  m.def("new_referenced", [] { return Intrusive<Referenced>(new Referenced); });
}

void bind_classes(py::module_& m) {
  bind_values(m);
  bind_hierarchy(m);
  bind_holders(m);

  py::class_<Grid> grid(m, "Grid", py::buffer_protocol());
  grid.def(py::init<>()).def_buffer([](Grid& self) {
    return py::buffer_info(self.cells, sizeof(float), py::format_descriptor<float>::format(), 2,
                           {3, 2}, {sizeof(float), 3 * sizeof(float)});
  });
  py::class_<SubGrid>(m, "SubGrid", grid).def(py::init<>());

  py::enum_<Mode>(m, "Mode").value("FLOOR", Mode::kFloor).value("CEILING", Mode::kCeiling);
  py::enum_<Flag>(grid, "Flag", py::arithmetic())
      .value("READ", kRead)
      .value("WRITE", kWrite)
      .export_values();
  m.def(
      "other_mode", [](Mode mode) { return mode == Mode::kFloor ? Mode::kCeiling : Mode{9}; },
      "mode"_a = Mode::kFloor);

  py::bind_vector<Shorts>(m, "Shorts");
  py::bind_map<Table>(m, "Table");
  m.def("grow", [](Shorts& all, Table& table) { all.push_back(table["new"] = 4); });
}
