// cpu_adam's functions for ZenFlow, which takes Adam's steps in a second process.

#include "runtime/ops/optimizers/zenflow.h"

#include <pybind11/stl.h>

#include <algorithm>
#include <array>
#include <map>
#include <memory>

#include "base/error.h"
#include "python/bindings/core/threads.h"
#include "python/bindings/ops/optimizers/optimizer_calls.h"
#include "python/bindings/torch/api.h"
#include "python/bindings/torch/bridge.h"

namespace ds_jit::python::optimizers {
namespace {

using runtime::Tensor;
using runtime::ZenFlowQueue;
using Seconds = std::chrono::duration<double>;

constexpr Seconds kBetweenSignalChecks{0.1};

struct ZenFlowGroup {
  py::object params;
  std::array<py::object, 2> grads;
  std::array<py::object, 2> exp_avg;
  std::array<py::object, 2> exp_avg_sq;
  py::object stale;  // Receives the new weights; may be None.
};

struct Worker {
  int optimizer_id;
  size_t cores;
  std::vector<ZenFlowGroup> groups;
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

void check(const ZenFlowGroup& group) {
  const Tensor weight = view_tensor(group.params, {"params"});
  if (!weight.device.is_cpu()) {
    fail<ValueError>("params is on {}; ZenFlow takes CPU tensors", weight.device.name());
  }
  for (const int buffer : {0, 1}) {
    const Tensor gradient = view_tensor(group.grads[buffer], {"grads"});
    const Tensor first = view_tensor(group.exp_avg[buffer], {"exp_avg"});
    const Tensor second = view_tensor(group.exp_avg_sq[buffer], {"exp_avg_sq"});
    const runtime::OptimizerStep not_run(
        torch_host(), runtime::adam, {},
        {{&gradient, 1}, {&weight, 1}, {{&first, 1}, {&second, 1}}});
  }
  if (group.stale.is_none()) return;
  const Tensor stale = view_tensor(group.stale, {"stale"});
  const runtime::Rows rows({{"params", {&weight, 1}}, {"stale", {&stale, 1}}}, {});
  rows.require_disjoint();
  rows.require_same_dtype(1, 0);
}

void register_group(int handle, py::object params, py::object grads0, py::object grads1,
                    py::object exp_avg0, py::object exp_avg1, py::object exp_avg_sq0,
                    py::object exp_avg_sq1, py::object stale) {
  ZenFlowGroup group{std::move(params),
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
    const ZenFlowGroup& group = worker.groups[i];
    cpu_step(runtime::adam, adam_ids().complete(worker.optimizer_id, order.groups[i]), group.params,
             group.grads[order.buffer],
             {group.exp_avg[order.buffer], group.exp_avg_sq[order.buffer]});
    if (!group.stale.is_none())
      group.stale.attr("detach")().attr("copy_")(group.params.attr("detach")());
  }
}

// Asks until there is an answer or the time is up, without the GIL, and heeds Ctrl-C.
template <class Ask>
auto poll_until_answered(Seconds limit, const Ask& ask) {
  for (;; limit -= kBetweenSignalChecks) {
    decltype(ask(limit)) answer{};
    without_gil([&] { answer = ask(std::min(limit, kBetweenSignalChecks)); });
    if (answer || !(limit > kBetweenSignalChecks)) return answer;
    check_interrupt();
  }
}

void run_worker(int handle, std::uintptr_t control) {
  const std::shared_ptr<const Worker> worker = worker_for(handle);
  ZenFlowQueue& queue = ZenFlowQueue::at(control);
  // DeepSpeed has bound this process to the cores, and new threads inherit that.
  TorchApi::get().module.attr("set_num_threads")(worker->cores);
  while (true) {
    const auto order =
        poll_until_answered(Seconds::max(), [&](Seconds time) { return queue.await_order(time); });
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
  return poll_until_answered(Seconds(timeout_seconds),
                             [&](Seconds time) { return queue.await_completion(time); });
}

}  // namespace

void define_zenflow(py::module_& op) {
  define(op, "zenflow_adam_create(optimizer_id, cores, /)", create);
  define(op,
         "zenflow_adam_register_group(handle, params, grads0, grads1, exp_avg0, exp_avg1, "
         "exp_avg_sq0, exp_avg_sq1, stale, /)",
         register_group);
  define(op, "zenflow_adam_destroy(handle, /)", [](int handle) { workers().erase(handle); });
  define(op, "zenflow_adam_ctrl_size()", [] { return sizeof(ZenFlowQueue); });
  define(op, "zenflow_adam_ctrl_init(control, groups, /)", ZenFlowQueue::create_at);
  define(op, "zenflow_adam_run_worker(handle, control, /)", run_worker);
  define(op,
         "zenflow_adam_submit(control, buffer, step, lr, beta1, beta2, eps, weight_decay, "
         "bias_correction, /)",
         submit);
  define(op, "zenflow_adam_wait(control, timeout_seconds, /)", wait);
  define(op, "zenflow_adam_ctrl_exit(control, /)",
         [](std::uintptr_t control) { ZenFlowQueue::at(control).stop(); });
}

}  // namespace ds_jit::python::optimizers
