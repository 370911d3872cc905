// Declares what the bindings of DeepSpeed's optimizer ops share. Use it with the GIL held.
#pragma once

#include <initializer_list>
#include <map>
#include <string_view>

#include "python/bindings/core/op_binding.h"
#include "runtime/ops/optimizers/optimizer_step.h"

namespace ds_jit::python::optimizers {

// Remembers the optimizers that a create_* function has made. Only the kind of weight decay is
// stored, since the other settings are passed with each step.
class OptimizerIds {
 public:
  explicit OptimizerIds(std::string_view creator) noexcept : creator_(creator) {}

  int create(int id, bool decoupled_decay);
  int destroy(int id);

  // Returns the settings with the optimizer's kind of weight decay filled in. These ops ignore a
  // negative decay.
  [[nodiscard]] runtime::Hyperparameters complete(int id, runtime::Hyperparameters settings) const;

 private:
  std::string_view creator_;
  std::map<int, bool> decoupled_;
};

OptimizerIds& adam_ids();

// A step on one CPU parameter. Returns 0, as these ops do.
int cpu_step(const runtime::Optimizer& optimizer, const runtime::Hyperparameters& settings,
             py::handle params, py::handle grads, std::initializer_list<py::handle> moments,
             py::handle params_copy = py::none());

// The `*_update_copy` form of DeepSpeed up to 0.14.2: `device_params` is usually on a GPU.
int cpu_step_and_send(const runtime::Optimizer& optimizer, const runtime::Hyperparameters& settings,
                      py::handle params, py::handle grads,
                      std::initializer_list<py::handle> moments, py::handle device_params);

// `lists` holds the gradients, the parameters and each moment.
void multi_tensor_step(const runtime::Optimizer& optimizer,
                       const runtime::Hyperparameters& settings, const py::sequence& lists);

void define_zenflow(py::module_& op);

}  // namespace ds_jit::python::optimizers
