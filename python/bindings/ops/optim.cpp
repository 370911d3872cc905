// The per-tensor work of a step of ds_jit.optim.

#include <pybind11/stl.h>

#include <algorithm>
#include <deque>

#include "base/error.h"
#include "python/bindings/ops.h"
#include "python/bindings/tensor_shortcuts.h"
#include "python/bindings/torch_api.h"
#include "python/bindings/torch_bridge.h"
#include "runtime/ops/optimizer_step.h"

namespace ds_jit::python {
namespace {

using namespace py::literals;
using runtime::Device;
using runtime::Tensor;

// A parameter group, as Python describes it.
struct Group {
  const runtime::Optimizer* optimizer;
  runtime::Hyperparameters settings;
  py::object params;
  py::object learning_rate;  // A tensor on a GPU, or None.
};

const runtime::Optimizer& optimizer_named(std::string_view name) {
  if (name == "adam") return runtime::adam();
  if (name == "amsgrad") return runtime::amsgrad();
  if (name == "lion") return runtime::lion();
  if (name == "adagrad") return runtime::adagrad();
  if (name == "lamb") return runtime::lamb();
  fail<ValueError>("there is no optimizer '{}'", name);
}

// Finds each parameter's entry in Optimizer.state. Hashing a tensor is a call into Python, which is
// spared as long as the entries are in the parameters' order.
class StateFinder {
 public:
  explicit StateFinder(const py::dict& state) : state_(state.ptr()) {}

  PyObject* next_in_order(py::handle parameter) {
    Py_ssize_t position = position_;
    PyObject* key = nullptr;
    PyObject* entry = nullptr;
    if (PyDict_Next(state_, &position, &key, &entry) == 0 || key != parameter.ptr()) return nullptr;
    position_ = position;
    return entry;
  }

  [[nodiscard]] PyObject* by_hash(py::handle parameter) const {
    return PyDict_GetItem(state_, parameter.ptr());
  }

 private:
  PyObject* state_;
  Py_ssize_t position_ = 0;
};

// The parameters of one group that have one device and dtype.
struct Bucket {
  Device device;
  DType dtype;
  std::vector<std::vector<Tensor>> columns;  // Gradients, weights and each moment.
  std::vector<float*> counters;
  std::vector<std::int64_t> places;  // In the group.
};

// Reads and checks everything before anything runs.
class Plan {
 public:
  Plan(const py::dict& state, py::handle loss_scale, py::handle overflow)
      : finder_(state), loss_scale_(loss_scale), overflow_(overflow) {}

  void add(const Group& group, size_t number) {
    const py::handle params = keep(py::tuple(group.params));
    const GroupNames names(*group.optimizer, number);
    const size_t first_bucket = buckets_.size();
    const std::span all(PySequence_Fast_ITEMS(params.ptr()), py::len(params));

    // In batches, so that the cache misses of many tensors overlap.
    const TensorShortcuts& shortcuts = TensorShortcuts::get();
    std::array<Objects, TensorShortcuts::kBatch> batch;
    for (size_t start = 0; start < all.size(); start += batch.size()) {
      const size_t count = std::min(batch.size(), all.size() - start);
      shortcuts.prefetch(all.subspan(start, count));
      for (size_t i = 0; i < count; ++i) batch[i] = gather(all[start + i], names);
      shortcuts.prefetch(
          {reinterpret_cast<PyObject* const*>(batch.data()), count * batch[0].size()});
      for (size_t i = 0; i < count; ++i) {
        const auto place = static_cast<std::int64_t>(start + i);
        if (!add_row(batch[i], names, place, first_bucket, all.size())) {
          unprepared_.append(
              py::make_tuple(number, py::handle(all[place]), group.optimizer->moments));
        }
      }
    }
    for (size_t i = first_bucket; i < buckets_.size(); ++i) add_step(group, number, buckets_[i]);
  }

  // Returns the parameters that lack state, or whose tensors must be laid out anew. If there are
  // any, it does nothing.
  py::list run() const {
    if (unprepared_.empty()) std::ranges::for_each(steps_, &runtime::OptimizerStep::run);
    return unprepared_;
  }

 private:
  static constexpr size_t kMostColumns = 5;

  // A parameter's columns, and last its step count. What it lacks is null.
  using Objects = std::array<PyObject*, kMostColumns + 1>;

  static std::string name_in_group(std::string_view column, size_t group) {
    const std::string role =
        column == "params" ? "" : std::format("the {} of ", column == "grads" ? "grad" : column);
    return std::format("{}param_groups[{}]['params']", role, group);
  }

  struct GroupNames {
    GroupNames(const runtime::Optimizer& optimizer, size_t group)
        : columns{name_in_group("grads", group), name_in_group("params", group)},
          step(name_in_group("step", group)) {
      for (const std::string_view moment : optimizer.moments) {
        columns.push_back(name_in_group(moment, group));
        keys.push_back(py::reinterpret_steal<py::object>(interned(std::string(moment).c_str())));
      }
    }

    std::vector<std::string> columns;
    std::string step;
    std::vector<py::object> keys;
  };

  // Alive until the step is over, whatever other threads do meanwhile.
  py::handle keep(py::object object) { return kept_.emplace_back(std::move(object)); }

  Objects gather(PyObject* parameter, const GroupNames& names) {
    static const py::handle grad_name = interned("grad");
    static const py::handle step_name = interned("step");
    PyObject* state = finder_.next_in_order(parameter);
    const py::handle gradient = keep(py::getattr(parameter, grad_name));
    if (gradient.is_none()) return {};

    Objects objects{gradient.ptr(), parameter};
    if (state == nullptr) state = finder_.by_hash(parameter);
    if (state == nullptr || !PyDict_Check(state)) return objects;
    const auto entry = [&](py::handle key) {
      return keep(py::reinterpret_borrow<py::object>(PyDict_GetItem(state, key.ptr()))).ptr();
    };
    for (size_t i = 0; i < names.keys.size(); ++i) objects[2 + i] = entry(names.keys[i]);
    objects.back() = entry(step_name);
    return objects;
  }

  // False if the parameter must be prepared first.
  bool add_row(const Objects& objects, const GroupNames& names, std::int64_t place,
               size_t first_bucket, size_t group_size) {
    if (objects[0] == nullptr) return true;
    std::array<Tensor, kMostColumns> row;
    const Tensor& weight = row[1] = view_tensor(objects[1], {names.columns[1], place});
    row[0] = view_tensor(objects[0], {names.columns[0], place});
    require_supported(weight, row[0], {names.columns[1], place});

    if (objects.back() == nullptr || !is_tensor(objects.back())) return false;
    const Tensor counter = view_tensor(objects.back(), {names.step, place});
    if (counter.dtype != DType::kFloat32 || counter.device != weight.device ||
        counter.length != 1) {
      return false;
    }
    for (size_t column = 2; column < names.columns.size(); ++column) {
      if (objects[column] == nullptr) return false;
      row[column] = view_tensor(objects[column], {names.columns[column], place});
    }
    const auto tensors = std::span(row).first(names.columns.size());
    const auto is_rearranged = [&](const Tensor& tensor) {
      return tensor.length == weight.length &&
             (!tensor.layout.dense || tensor.layout.order != weight.layout.order);
    };
    if (std::ranges::any_of(tensors, is_rearranged)) return false;

    Bucket& bucket = bucket_for(weight, first_bucket, tensors.size(), group_size - place);
    for (size_t column = 0; column < tensors.size(); ++column)
      bucket.columns[column].push_back(row[column]);
    bucket.counters.push_back(static_cast<float*>(counter.data));
    bucket.places.push_back(place);
    return true;
  }

  static void require_supported(const Tensor& weight, const Tensor& gradient,
                                const ArgumentName& name) {
    if (weight.dtype < DType::kFloat16 || weight.dtype > DType::kFloat32) {
      fail<TypeError>("{} is {}; use float32, float16 or bfloat16, or torch's own optimizer",
                      name.text(), traits_of(weight.dtype).name);
    }
    if (gradient.dtype != weight.dtype) {
      fail<TypeError>("{} is {} and its grad is {}; give them the same dtype", name.text(),
                      traits_of(weight.dtype).name, traits_of(gradient.dtype).name);
    }
    if (!weight.layout.dense) {
      fail<ValueError>("{} has gaps or repeats in memory; make it contiguous", name.text());
    }
  }

  Bucket& bucket_for(const Tensor& weight, size_t first, size_t columns, size_t most_rows) {
    for (size_t i = first; i < buckets_.size(); ++i) {
      if (buckets_[i].device == weight.device && buckets_[i].dtype == weight.dtype)
        return buckets_[i];
    }
    Bucket& bucket = buckets_.emplace_back(weight.device, weight.dtype);
    bucket.columns.resize(columns);
    for (auto& column : bucket.columns) column.reserve(most_rows);
    return bucket;
  }

  void add_step(const Group& group, size_t number, const Bucket& bucket) {
    const runtime::StepTensors tensors{
        .gradients = bucket.columns[0],
        .weights = bucket.columns[1],
        .moments = {bucket.columns.begin() + 2, bucket.columns.end()},
        .counters = bucket.counters,
        .learning_rate = float_on(bucket.device, group.learning_rate, "lr"),
        .loss_scale = float_on(bucket.device, loss_scale_, "grad_scale"),
        .overflow = float_on(bucket.device, overflow_, "found_inf"),
        .naming = [&bucket, number](std::string_view column, size_t row) {
          return ArgumentName{name_in_group(column, number), bucket.places[row]}.text();
        }};
    steps_.emplace_back(torch_host(), *group.optimizer, group.settings, tensors);
  }

  const float* float_on(Device device, py::handle tensor, std::string_view name) {
    if (tensor.is_none()) return nullptr;
    Tensor view = view_tensor(tensor, {name});
    if (view.length != 1) fail<ValueError>("{} has {} elements; give one", name, view.length);
    if (view.device != device || view.dtype != DType::kFloat32) {
      const py::object float32 = TorchApi::get().module.attr("float32");
      view = view_tensor(keep(tensor.attr("to")(device.name(), float32)), {name});
    }
    return static_cast<const float*>(view.data);
  }

  StateFinder finder_;
  py::handle loss_scale_;
  py::handle overflow_;
  std::vector<py::object> kept_;
  std::deque<Bucket> buckets_;
  std::vector<runtime::OptimizerStep> steps_;
  py::list unprepared_;
};

Group make_group(std::string_view optimizer, py::object params, double lr, py::object lr_on_gpu,
                 std::pair<double, double> betas, double eps, double weight_decay, bool decoupled,
                 bool maximize, bool bias_correction, double lr_decay, bool eps_inside_sqrt,
                 double min_coeff, double max_coeff) {
  const runtime::Hyperparameters settings{.learning_rate = lr,
                                          .beta1 = betas.first,
                                          .beta2 = betas.second,
                                          .epsilon = eps,
                                          .weight_decay = weight_decay,
                                          .decoupled_decay = decoupled,
                                          .bias_correction = bias_correction,
                                          .gradient_scale = maximize ? -1.0 : 1.0,
                                          .learning_rate_decay = lr_decay,
                                          .epsilon_under_root = eps_inside_sqrt,
                                          .min_trust = min_coeff,
                                          .max_trust = max_coeff};
  settings.validate();
  return {&optimizer_named(optimizer), settings, std::move(params), std::move(lr_on_gpu)};
}

py::list step(const std::vector<Group>& groups, const py::dict& state, py::handle loss_scale,
              py::handle overflow) {
  Plan plan(state, loss_scale, overflow);
  for (size_t number = 0; number < groups.size(); ++number) plan.add(groups[number], number);
  return plan.run();
}

const OpBinding binding(runtime::optim_op, [](py::module_& op) {
  // Threads that race to load the op may each get here.
  if (py::detail::get_type_info(typeid(Group)) == nullptr)
    py::class_<Group>(op, "_Group", py::module_local());
  op.def("_group", make_group, "optimizer"_a, "params"_a, "lr"_a, "lr_on_gpu"_a,
         "betas"_a = std::pair(0.0, 0.0), "eps"_a = 0.0, "weight_decay"_a = 0.0,
         "decoupled"_a = true, "maximize"_a = false, "bias_correction"_a = true, "lr_decay"_a = 0.0,
         "eps_inside_sqrt"_a = false, "min_coeff"_a = 0.0, "max_coeff"_a = 0.0);
  op.def("_step", step);
});

}  // namespace
}  // namespace ds_jit::python
