// cpu_adam's functions for ZenFlow, which takes Adam's steps in a second process.

#include "runtime/ops/zenflow.h"

#include <pybind11/stl.h>

#include <algorithm>
#include <array>
#include <map>
#include <memory>

#include "base/error.h"
#include "python/bindings/ops/optimizer_calls.h"
#include "python/bindings/torch_api.h"
#include "python/bindings/torch_bridge.h"

namespace ds_jit::python {
namespace {

using runtime::Tensor;
using runtime::ZenFlowQueue;
using Seconds = std::chrono::duration<double>;

constexpr Seconds kBetweenSignalChecks{0.1};

struct Group {
  py::object params;
  std::array<py::object, 2> grads;
  std::array<py::object, 2> exp_avg;
  std::array<py::object, 2> exp_avg_sq;
  py::object stale;  // Receives the new weights; may be None.
};

struct Worker {
  int optimizer_id;
  size_t cores;
  std::vector<Group> groups;
};

// Never destroyed, since it holds Python's objects.
std::map<int, std::shared_ptr<Worker>>& workers() {
  static auto* const all = new std::map<int, std::shared_ptr<Worker>>;
  return *all;
}

std::shared_ptr<Worker> worker_for(int handle) {
  if (!workers().contains(handle)) {
    fail<ValueError>("handle {} is unknown; call zenflow_adam_create first", handle);
  }
  return workers().at(handle);
}

int create(int optimizer_id, const std::vector<int>& cores) {
  static int handles = 0;
  std::ignore = adam_ids().complete(optimizer_id, {});
  workers()[handles] = std::make_shared<Worker>(optimizer_id, std::max<size_t>(cores.size(), 1));
  return handles++;
}

void check(const Group& group) {
  const Tensor weight = view_tensor(group.params, {"params"});
  if (!weight.device.is_cpu()) {
    fail<ValueError>("params is on {}; ZenFlow takes CPU tensors", weight.device.name());
  }
  for (const int buffer : {0, 1}) {
    const Tensor gradient = view_tensor(group.grads[buffer], {"grads"});
    const Tensor first = view_tensor(group.exp_avg[buffer], {"exp_avg"});
    const Tensor second = view_tensor(group.exp_avg_sq[buffer], {"exp_avg_sq"});
    const runtime::OptimizerStep not_run(
        torch_host(), runtime::adam(), {},
        {{&gradient, 1}, {&weight, 1}, {{&first, 1}, {&second, 1}}});
  }
  if (group.stale.is_none()) return;
  const Tensor stale = view_tensor(group.stale, {"stale"});
  runtime::Rows({{"params", {&weight, 1}}, {"stale", {&stale, 1}}}, {}).require_same_dtype(1, 0);
}

void register_group(int handle, py::object params, py::object grads0, py::object grads1,
                    py::object exp_avg0, py::object exp_avg1, py::object exp_avg_sq0,
                    py::object exp_avg_sq1, py::object stale) {
  Group group{std::move(params),
              {std::move(grads0), std::move(grads1)},
              {std::move(exp_avg0), std::move(exp_avg1)},
              {std::move(exp_avg_sq0), std::move(exp_avg_sq1)},
              std::move(stale)};
  check(group);
  worker_for(handle)->groups.push_back(std::move(group));
}

void take_step(const Worker& worker, const ZenFlowQueue::Order& order) {
  if (order.groups.size() != worker.groups.size()) {
    fail<ValueError>("the control block is for {} groups and {} are registered; make them agree",
                     order.groups.size(), worker.groups.size());
  }
  for (size_t i = 0; i < order.groups.size(); ++i) {
    const Group& group = worker.groups[i];
    cpu_step(runtime::adam(), adam_ids().complete(worker.optimizer_id, order.groups[i]),
             group.params, group.grads[order.buffer],
             {group.exp_avg[order.buffer], group.exp_avg_sq[order.buffer]});
    if (!group.stale.is_none())
      group.stale.attr("detach")().attr("copy_")(group.params.attr("detach")());
  }
}

// Asks until there is an answer or the time is up, without the GIL, and heeds Ctrl-C.
template <class Ask>
auto patiently(Seconds limit, const Ask& ask) {
  for (;; limit -= kBetweenSignalChecks) {
    auto answer = [&] {
      const py::gil_scoped_release released;
      return ask(std::min(limit, kBetweenSignalChecks));
    }();
    if (answer || !(limit > kBetweenSignalChecks)) return answer;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
  }
}

void run_worker(int handle, std::uintptr_t control) {
  const std::shared_ptr<const Worker> worker = worker_for(handle);
  ZenFlowQueue& queue = ZenFlowQueue::at(control);
  // DeepSpeed has bound this process to the cores, and new threads inherit that.
  TorchApi::get().module.attr("set_num_threads")(worker->cores);
  while (true) {
    const auto order =
        patiently(Seconds::max(), [&](Seconds time) { return queue.await_order(time); });
    if (!order || order->groups.empty()) return;
    take_step(*worker, *order);
    queue.complete();
  }
}

using Numbers = std::vector<double>;

void submit(std::uintptr_t control, int buffer, std::int64_t step, const Numbers& lr,
            const Numbers& beta1, const Numbers& beta2, const Numbers& eps,
            const Numbers& weight_decay, const std::vector<bool>& bias_correction) {
  for (const size_t size :
       {beta1.size(), beta2.size(), eps.size(), weight_decay.size(), bias_correction.size()}) {
    if (size != lr.size())
      fail<ValueError>("the lists differ in length; give one value for each group");
  }
  ZenFlowQueue::Order order{.buffer = buffer};
  for (size_t i = 0; i < lr.size(); ++i) {
    order.groups.push_back(
        {lr[i], beta1[i], beta2[i], eps[i], weight_decay[i], step, true, bias_correction[i]});
  }
  ZenFlowQueue::at(control).submit(order);
}

bool wait(std::uintptr_t control, double timeout_seconds) {
  ZenFlowQueue& queue = ZenFlowQueue::at(control);
  return patiently(Seconds(timeout_seconds),
                   [&](Seconds time) { return queue.await_completion(time); });
}

}  // namespace

void define_zenflow(py::module_& op) {
  op.def("zenflow_adam_create", create);
  op.def("zenflow_adam_register_group", register_group);
  op.def("zenflow_adam_destroy", [](int handle) { workers().erase(handle); });
  op.def("zenflow_adam_ctrl_size", [] { return sizeof(ZenFlowQueue); });
  op.def("zenflow_adam_ctrl_init", ZenFlowQueue::create_at);
  op.def("zenflow_adam_run_worker", run_worker);
  op.def("zenflow_adam_submit", submit);
  op.def("zenflow_adam_wait", wait);
  op.def("zenflow_adam_ctrl_exit",
         [](std::uintptr_t control) { ZenFlowQueue::at(control).stop(); });
}

}  // namespace ds_jit::python
