// Checks one step of a ds_jit.optim optimizer, and batches its parameters into launches.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "python/bindings/core/python.h"
#include "python/bindings/ops/optimizers/optim_parameters.h"
#include "runtime/ops/optimizers/memory_claims.h"
#include "runtime/ops/optimizers/optimizer_step.h"

namespace ds_jit::python::optimizers {

// It calls two methods of `optimizer`. `_detour` gives the Python object that looks after the
// parameters that are not on the direct route, and `_trust_of_wholes` serves Lamb's DTensors.
class Plan {
 public:
  Plan(std::span<const Group> groups, py::handle state, py::handle loss_scale, py::handle overflow,
       py::handle optimizer);

  // Checks everything, and only then takes the step. `order` lasts from one step to the next.
  void run(runtime::MemoryClaims::Order& order);

 private:
  // Lamb on shards keeps the norms of a whole batch, so this bounds their memory.
  static constexpr size_t kMostRowsInSum = 64;

  // Parameters of one group that have one device and dtype, and are all DTensors or all not.
  struct Batch {
    size_t group;
    PyObject* dtensor;  // The first, or null. With Lamb, the others are distributed like it.
    std::vector<std::int64_t> places;             // Each parameter's index in the group.
    std::vector<std::uint32_t> rounding_numbers;  // As in StepTensors.
    std::vector<runtime::Tensor> weights;
    std::vector<runtime::Tensor> gradients;
    std::array<std::vector<runtime::Tensor>, kMostMoments> moments;
    std::vector<float*> counters;
  };

  runtime::MemoryClaims claim_memory();
  void leave_unfused(Parameter& parameter) const;
  void prepare_detour(bool memory_is_shared);
  void add_to_batch(const Parameter& parameter);
  Batch& batch_for(const Parameter& parameter);
  runtime::OptimizerStep step_for(const Batch& batch);
  runtime::TrustOfWholes trust_of_wholes(const Batch& batch);
  void count_step();
  const float* float_on(runtime::Device device, py::handle tensor, std::string_view name);
  py::handle detour();

  std::span<const Group> groups_;
  py::handle loss_scale_;
  py::handle overflow_;
  py::handle optimizer_;
  ParameterReader reader_;
  std::vector<Parameter> parameters_;
  py::object detour_;             // Null while every parameter is on the direct route.
  std::vector<py::object> kept_;  // Tensors that were made for the kernels to read.
  std::vector<Batch> batches_;    // In the order of their groups.
};

}  // namespace ds_jit::python::optimizers
