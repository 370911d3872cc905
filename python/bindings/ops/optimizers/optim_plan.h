// Checks the parameters and state of a ds_jit.optim optimizer, and batches them into the launches
// of one step.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "python/bindings/core/python.h"
#include "python/bindings/ops/optimizers/optim_shards.h"
#include "python/bindings/torch/plain_floats.h"
#include "runtime/ops/optimizers/optimizer_step.h"

namespace ds_jit::python::optimizers {

// A parameter group, as Python describes it.
struct Group {
  const runtime::Optimizer* optimizer;
  runtime::Hyperparameters settings;
  py::object params;
  py::object learning_rate;  // A tensor on a GPU, or None.
  bool unfused;              // Whether all of its parameters are left to torch's operations.
  bool stochastic_rounding;
};

// One step of a ds_jit.optim optimizer. Making it reads and checks every parameter and gradient.
//
// It calls methods of `optimizer`: `_check_unfused` and `_step_unfused` with the parameters that no
// kernel takes, and `_trust_of_wholes` for each batch of Lamb's DTensors.
class Plan {
 public:
  Plan(std::span<const Group> groups, py::handle state, py::handle loss_scale, py::handle overflow,
       py::handle optimizer);

  // Changes if a parameter does, or if a tensor of the state is replaced.
  [[nodiscard]] std::uint64_t fingerprint() const { return fingerprint_; }

  // Checks the state and takes the step. If some parameters have no state yet, or their tensors
  // need a different memory layout, it does nothing and returns those parameters.
  //
  // If the previous step checked these same state tensors, each batch is launched as soon as its
  // own state has been read, so that the GPU works while the host reads the next batch. The step
  // can then fail halfway, but only if one of those tensors has since been resized or moved in
  // place.
  py::list run(bool state_was_checked);

 private:
  static constexpr size_t kMostMoments = 3;
  static constexpr size_t kRowsPerBatch = 64;  // This many fit in one launch of any optimizer.

  struct Names {
    explicit Names(const runtime::Optimizer& optimizer, size_t group);

    std::vector<std::string> state;  // The step count, and each moment.
    std::vector<py::object> keys;    // The same names, as keys of the state's dict.
  };

  // Some parameters of one group that have one device and dtype, and are all DTensors or all not.
  struct Batch {
    size_t group;
    PyObject* dtensor;  // The first, or null. With Lamb, the others are distributed like it.
    std::vector<std::int64_t> places;             // Each parameter's index in the group.
    std::vector<std::uint32_t> rounding_numbers;  // As in StepTensors.
    std::vector<runtime::Tensor> weights;
    std::vector<runtime::Tensor> gradients;
    std::vector<PyObject*> state;  // For each parameter, as in Names.

    std::array<std::vector<runtime::Tensor>, kMostMoments> moments;
    std::vector<float*> counters;
  };

  void read_group(size_t group);
  void add_parameter(size_t group, std::int64_t place, PyObject* parameter, PyObject* gradient,
                     PyObject* state);
  std::optional<runtime::Tensor> view_if_fusable(PyObject* tensor, bool is_shard);
  PyObject* next_state_if_of(PyObject* parameter);
  Batch& batch_for(size_t group, const runtime::Tensor& weight, PyObject* dtensor);
  void read_state(Batch& batch, bool was_checked);
  runtime::OptimizerStep step_for(const Batch& batch);
  runtime::TrustOfWholes trust_of_wholes(const Batch& batch);
  void count_step();
  const float* float_on(runtime::Device device, py::handle tensor, std::string_view name);
  void ask_to_prepare(size_t group, void* parameter);
  void leave_unfused(size_t group, std::int64_t place, PyObject* parameter);
  PyObject* keep(py::object object) { return kept_.emplace_back(std::move(object)).ptr(); }
  void note(std::uint64_t value) {
    fingerprint_ = std::rotl((fingerprint_ ^ value) * 0x9e3779b97f4a7c15, 31);
  }

  std::span<const Group> groups_;
  py::handle state_;
  Py_ssize_t state_position_ = 0;
  std::int64_t earlier_parameters_ = 0;  // In the groups before the one that is being read.
  py::handle loss_scale_;
  py::handle overflow_;
  py::handle optimizer_;
  const PlainFloatReader& plain_floats_ = PlainFloatReader::get();
  PartialTest is_partial_;
  std::vector<Names> names_;
  std::vector<py::object> kept_;  // Alive until the step is over, whatever other threads do.
  std::deque<Batch> batches_;
  std::vector<Batch*> open_batches_;
  py::list unprepared_;
  py::list unfused_;
  std::uint64_t fingerprint_ = 1;
};

}  // namespace ds_jit::python::optimizers
