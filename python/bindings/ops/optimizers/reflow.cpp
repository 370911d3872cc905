// The ops reflow_cpu_adam and reflow_cpu_lion. Every call brings its own step number and settings,
// so there is no counter for skip_increment_step to hold back.

#include <atomic>
#include <map>

#include "python/bindings/ops/optimizers/optimizer_calls.h"
#include "python/bindings/ops/optimizers/pinned_host.h"
#include "python/bindings/ops/optimizers/ready_work.h"
#include "python/bindings/torch/api.h"

namespace ds_jit::python::optimizers {
namespace {

// The optimizers of one op. Their ids are unrelated to those of cpu_adam and cpu_lion.
class ReflowIds {
 public:
  ReflowIds(const runtime::ReflowOptimizer& optimizer, std::string_view creator) noexcept
      : optimizer_(optimizer), ids_(creator) {}

  int create(int id, bool decoupled_decay, int most_threads) {
    most_threads_[id] = most_threads;
    return ids_.create(id, decoupled_decay);
  }

  int destroy(int id) {
    most_threads_.erase(id);
    return ids_.destroy(id);
  }

  [[nodiscard]] ReflowCall call(int id, const runtime::Hyperparameters& settings, py::object params,
                                py::object grads, std::vector<py::object> moments) const {
    return {.optimizer = &optimizer_,
            .settings = ids_.complete(id, settings),
            .most_threads = most_threads_.at(id),
            .params = std::move(params),
            .grads = std::move(grads),
            .moments = std::move(moments)};
  }

 private:
  const runtime::ReflowOptimizer& optimizer_;
  OptimizerIds ids_;
  std::map<int, int> most_threads_;
};

ReflowIds reflow_adam_ids(runtime::reflow_adam, "reflow_create_adam");
ReflowIds reflow_lion_ids(runtime::reflow_lion, "reflow_create_lion");

int run_now(const ReflowCall& call) {
  PinnedHost host(call.most_threads);
  call.checked(host).run();
  return 0;
}

int preview(ReflowCall call, py::object half_params, py::handle ready_work, std::int64_t offset) {
  call.half_params = std::move(half_params);
  if (ready_work.is_none()) return run_now(call);
  read_argument<ReadyWork&>(ready_work, {"ready_work"}).add(std::move(call), offset);
  return 0;
}

double gradient_factor(double combined_scale, bool maximize) {
  return (maximize ? -1 : 1) / combined_scale;
}

int preview_adam(int id, std::int64_t step, double lr, double beta1, double beta2, double epsilon,
                 double weight_decay, bool bias_correction, py::object params, py::object grads,
                 py::object exp_avg, py::object exp_avg_sq, py::object half_params, double scale,
                 bool /*skip_increment_step*/, bool maximize, py::handle ready_work,
                 std::int64_t offset) {
  const double factor = gradient_factor(scale, maximize);
  return preview(
      reflow_adam_ids.call(
          id, {lr, beta1, beta2, epsilon, weight_decay, step, true, bias_correction, factor},
          std::move(params), std::move(grads), {std::move(exp_avg), std::move(exp_avg_sq)}),
      std::move(half_params), ready_work, offset);
}

int commit_adam(int id, std::int64_t step, double lr, double beta1, double beta2, double epsilon,
                double weight_decay, bool bias_correction, py::object params, py::object grads,
                py::object exp_avg, py::object exp_avg_sq, double scale,
                bool /*skip_increment_step*/, bool maximize) {
  const double factor = gradient_factor(scale, maximize);
  return run_now(reflow_adam_ids.call(
      id, {lr, beta1, beta2, epsilon, weight_decay, step, true, bias_correction, factor},
      std::move(params), std::move(grads), {std::move(exp_avg), std::move(exp_avg_sq)}));
}

runtime::Hyperparameters lion_settings(double lr, double beta1, double beta2, double weight_decay,
                                       double scale) {
  return {.learning_rate = lr,
          .beta1 = beta1,
          .beta2 = beta2,
          .weight_decay = weight_decay,
          .gradient_scale = gradient_factor(scale, false)};
}

int preview_lion(int id, std::int64_t /*step*/, double lr, double beta1, double beta2,
                 double weight_decay, py::object params, py::object grads, py::object exp_avg,
                 py::object half_params, double scale, bool /*skip_increment_step*/,
                 py::handle ready_work, std::int64_t offset) {
  return preview(reflow_lion_ids.call(id, lion_settings(lr, beta1, beta2, weight_decay, scale),
                                      std::move(params), std::move(grads), {std::move(exp_avg)}),
                 std::move(half_params), ready_work, offset);
}

int commit_lion(int id, std::int64_t /*step*/, double lr, double beta1, double beta2,
                double weight_decay, py::object params, py::object grads, py::object exp_avg,
                double scale, bool /*skip_increment_step*/) {
  return run_now(reflow_lion_ids.call(id, lion_settings(lr, beta1, beta2, weight_decay, scale),
                                      std::move(params), std::move(grads), {std::move(exp_avg)}));
}

int accumulate_halves(py::handle dst, py::handle src) {
  // It belongs to no optimizer, so torch's count is the only limit there is.
  static const py::handle get_num_threads = interned("get_num_threads");
  PinnedHost host(call_method(TorchApi::get().module, get_num_threads).cast<int>());
  runtime::accumulate_gradients(host, view_tensor(dst, {"dst"}), view_tensor(src, {"src"}));
  return 0;
}

void memory_fence() { std::atomic_thread_fence(std::memory_order_seq_cst); }

const OpBinding reflow_cpu_adam_binding(runtime::reflow_cpu_adam_op, [](py::module_& op) {
  define(op,
         "reflow_create_adam(optimizer_id, alpha=0.001, betta1=0.9, betta2=0.999, eps=1e-8, "
         "weight_decay=0, adamw_mode=True, should_log=False, num_threads=-1)",
         [](int id, double, double, double, double, double, bool adamw_mode, bool, int threads) {
           return reflow_adam_ids.create(id, adamw_mode, threads);
         });
  define(op, "reflow_destroy_adam(optimizer_id)",
         [](int id) { return reflow_adam_ids.destroy(id); });
  define(op,
         "reflow_adam_update_params_halfgrad(optimizer_id, step, lr, beta1, beta2, epsilon, "
         "weight_decay, bias_correction, params_fp32, grads, exp_avg, exp_avg_sq, half_params, "
         "combined_scale, skip_increment_step=False, maximize=False, ready_work=None, "
         "destination_offset=0)",
         preview_adam);
  define(op,
         "reflow_adam_update_state_halfgrad(optimizer_id, step, lr, beta1, beta2, epsilon, "
         "weight_decay, bias_correction, params_fp32, grads, exp_avg, exp_avg_sq, combined_scale, "
         "skip_increment_step=False, maximize=False)",
         commit_adam);
  define(op, "reflow_adam_memory_fence()", memory_fence);
  define(op, "reflow_bf16_accumulate(dst, src)", accumulate_halves);
  define_ready_work(op);
});

const OpBinding reflow_cpu_lion_binding(runtime::reflow_cpu_lion_op, [](py::module_& op) {
  define(op,
         "reflow_create_lion(optimizer_id, alpha=0.001, betta1=0.9, betta2=0.999, weight_decay=0, "
         "should_log=False, num_threads=-1)",
         [](int id, double, double, double, double, bool, int threads) {
           return reflow_lion_ids.create(id, true, threads);
         });
  define(op, "reflow_destroy_lion(optimizer_id)",
         [](int id) { return reflow_lion_ids.destroy(id); });
  define(op,
         "reflow_lion_update_params_halfgrad(optimizer_id, step, lr, beta1, beta2, weight_decay, "
         "params_fp32, grads, exp_avg, half_params, combined_scale, skip_increment_step=False, "
         "ready_work=None, destination_offset=0)",
         preview_lion);
  define(op,
         "reflow_lion_update_state_halfgrad(optimizer_id, step, lr, beta1, beta2, weight_decay, "
         "params_fp32, grads, exp_avg, combined_scale, skip_increment_step=False)",
         commit_lion);
  define(op, "reflow_lion_memory_fence()", memory_fence);
  define_ready_work(op);
});

}  // namespace
}  // namespace ds_jit::python::optimizers
