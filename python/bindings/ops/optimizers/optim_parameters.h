// Reads the parameters of a ds_jit.optim optimizer with their gradients and state, and tells which
// of them a kernel can take.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "python/bindings/core/python.h"
#include "python/bindings/ops/optimizers/optim_shards.h"
#include "python/bindings/torch/plain_floats.h"
#include "runtime/ops/optimizers/hyperparameters.h"
#include "runtime/ops/optimizers/optimizers.h"

namespace ds_jit::python::optimizers {

constexpr size_t kMostMoments = 3;

// A parameter group, as Python describes it.
struct Group {
  const runtime::Optimizer* optimizer;
  runtime::Hyperparameters settings;
  py::object params;
  py::object learning_rate;  // A tensor on a GPU, or None.
  bool unfused;              // Whether all of its parameters are left to torch's operations.
  bool stochastic_rounding;
};

enum class Route : std::uint8_t {
  kDirect,    // A kernel takes its tensors as they are.
  kArranged,  // A kernel takes it, once Python has made its state or copies in the right layout.
  kUnfused,   // torch's operations step it.
};

// A tensor that matches a weight element by element. It is a third of the size of a
// runtime::Tensor, and the host's time in a step depends on what fits in its caches.
struct Companion {
  void* data = nullptr;
  void* owner = nullptr;
  DType dtype = DType::kOther;

  static Companion of(const runtime::Tensor& view) { return {view.data, view.owner, view.dtype}; }

  [[nodiscard]] runtime::Tensor beside(const runtime::Tensor& weight) const {
    return {data, weight.length, dtype, weight.device, weight.layout, owner};
  }
};

// A parameter that has a gradient.
struct Parameter {
  PyObject* object;
  size_t group;
  std::int64_t place;    // In the group.
  std::uint32_t number;  // In the optimizer.
  bool is_shard;
  Route route = Route::kUnfused;

  // What the kernel takes. Only on the direct route are they all known at once.
  runtime::Tensor weight;
  Companion gradient;
  std::array<Companion, kMostMoments> moments;
  float* count = nullptr;
  void* count_owner = nullptr;
};

// What error messages call one of a parameter's tensors: "the grad of
// param_groups[0]['params'][3]".
std::string name_in_group(std::string_view column, size_t group, std::int64_t place);

// What it has read stays alive as long as it does, whatever other threads do.
class ParameterReader {
 public:
  ParameterReader(std::span<const Group> groups, py::handle state)
      : groups_(groups), state_(state) {}

  std::vector<Parameter> read_all();

  // `operands` has the gradient, the count of steps and the moments, as Python arranged them.
  void read_arranged(Parameter& parameter, const py::list& operands);

 private:
  // What a tensor must share with its parameter, and runtime::Tensor does not tell.
  struct Form {
    PyObject* memory = nullptr;  // The tensor, or its shard. Null if no kernel can take it.
    std::optional<PlainFloatReader::Shape> shape;  // Empty if only Python knows it.

    [[nodiscard]] bool has_shape_of(const Form& other) const;
  };

  // The gradients and states of so many parameters are looked up, and prefetched, together.
  static constexpr size_t kWindow = 32;
  struct Found {
    PyObject *gradient, *state;
  };
  using Window = std::array<Found, kWindow>;

  Window open_window(std::span<PyObject* const> params);
  Route read(Parameter& parameter, PyObject* gradient, PyObject* state);
  bool read_state(Parameter& parameter, const Form& of_weight,
                  std::optional<Distribution>& distribution, PyObject* state);
  Form view_if_fusable(PyObject* tensor, bool is_shard, runtime::Tensor& view);
  PyObject* next_state_if_of(PyObject* parameter);
  PyObject* keep(py::object object) { return kept_.emplace_back(std::move(object)).ptr(); }

  std::span<const Group> groups_;
  py::handle state_;
  Py_ssize_t state_position_ = 0;
  std::vector<py::object> moment_keys_;  // Of the group that is being read.
  const PlainFloatReader& plain_floats_ = PlainFloatReader::get();
  PartialTest is_partial_;
  std::vector<py::object> kept_;
};

}  // namespace ds_jit::python::optimizers
