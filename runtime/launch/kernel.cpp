#include "runtime/launch/kernel.h"

#include <algorithm>
#include <exception>
#include <functional>
#include <utility>

#include "base/error.h"
#include "platform/fork_guard.h"

namespace ds_jit::runtime {
namespace {

constexpr std::int64_t kElementsPerThread = 32768;  // Less is not worth waking a CPU thread for.

void share_among_threads(Host& host, const Function& function, const Indices& indices,
                         void** arguments) {
  struct Call {
    const Function& function;
    void** arguments;
    std::int64_t count;
    std::int64_t pieces;
    std::atomic_flag failed;
    std::exception_ptr failure;
  } call{function, arguments, indices.count, indices.elements / kElementsPerThread};

  if (call.pieces < 2) return call.function.run_on_cpu(0, call.count, call.arguments);
  const Host::RangeFunction run_range = [](std::int64_t begin, std::int64_t end, void* context) {
    Call& call = *static_cast<Call*>(context);
    try {
      call.function.run_on_cpu(begin, end, call.arguments);
    } catch (const Error&) {  // It cannot pass through the framework's threads.
      if (!call.failed.test_and_set()) call.failure = std::current_exception();
    }
  };
  const std::int64_t grain = std::max<std::int64_t>(call.count / call.pieces, 1);
  host.parallel_for(call.count, grain, run_range, &call);
  if (call.failure) std::rethrow_exception(call.failure);
}

// Another library knows nothing of the launch, and may next use or free its array on its own
// stream.
void hand_back(std::span<const Argument> arguments, void* stream) {
  void* last = nullptr;
  for (const Argument& argument : arguments) {
    const auto* tensor = std::get_if<Tensor>(&argument);
    if (tensor == nullptr || tensor->own_stream == nullptr || tensor->own_stream == last) continue;
    last = tensor->own_stream;
    cuda::order_streams(tensor->device.index, stream, last);
  }
}

}  // namespace

Kernel::Kernel(std::shared_ptr<const jit::Source> source, std::string name,
               std::shared_ptr<Variables> variables)
    : source_(std::move(source)),
      name_(std::move(name)),
      variables_(std::move(variables)),
      checks_bounds_(std::ranges::count(source_->options, jit::kDebugOption) > 0) {
  jit::validate_kernel_name(name_);
}

jit::Job Kernel::job(jit::Style style, jit::Backend backend) const {
  return jit::Job::make(*source_, name_, style, backend);
}

const Function& Kernel::prepare(Host& host, jit::Style style, Device device) const {
  if (device.index >= cuda::kMaxGpus) {
    fail<ValueError>(
        "ds_jit supports {} GPUs and cannot use {}; select fewer with CUDA_VISIBLE_DEVICES",
        cuda::kMaxGpus, device.name());
  }
  auto& known = (style == jit::Style::kPortable ? portable_ : plain_)[device.index + 1];
  if (known == nullptr) {
    const auto backend = device.is_cpu() ? jit::Backend::kCpu : jit::Backend::kCuda;
    std::shared_ptr<const Function> function;
    host.run_slow([&] {
      function = variables_ ? variables_->load(host.loader(), job(style, backend), device)
                            : host.loader().load(job(style, backend), device);
    });
    const std::scoped_lock lock(mutex_);
    known = held_.emplace_back(std::move(function)).get();
  }
  return *known;
}

void Kernel::run_on_cpu(Host& host, const Function& function, const Indices& indices,
                        void** arguments) const {
  const auto run = [&] { share_among_threads(host, function, indices, arguments); };
  // However few its indices, a kernel may run for long.
  if (!variables_ || !function.may_write_variables()) return host.run_slow(std::cref(run));
  host.run_slow([&] { variables_->run_in_turn(std::cref(run)); });
}

void Kernel::launch(Host& host, const Indices& indices, std::span<const Argument> arguments) const {
  const std::int64_t count = indices.count;
  if (count < 0)
    fail<ValueError>("{} cannot run {} times; give a count of 0 or more", name_, count);
  const Device device = device_of(arguments, name_).value_or(Device{});
  const Function& function = prepare(host, jit::Style::kPortable, device);
  const jit::Signature& signature = function.signature();
  const auto after_the_index = std::span(signature).subspan(1);
  BoundArguments bound(after_the_index, arguments, name_);
  detail::LaunchSpace space = launch_space(signature, indices, arguments, bound, name_);
  if (count == 0) return;
  begin_launch(host, bound.written());

  void* stream = nullptr;
  if (device.is_cpu()) {
    const std::int64_t elements = std::max({count, indices.elements, largest_tensor(arguments)});
    run_on_cpu(host, function, {.count = count, .elements = elements}, bound.cpu_addresses(&space));
  } else {
    stream = host.current_stream(device.index);
    const cuda::Geometry geometry = deal_to_threads(space, signature, arguments, device.index);
    function.on_gpu().launch(geometry, stream, bound.portable_addresses(&space));
    hand_back(arguments, stream);
  }
  if (checks_bounds_) report_fault(host, function, stream, arguments);
}

void Kernel::launch(Host& host, const Grid& grid, std::span<const Argument> arguments) const {
  const auto given = grid.device ? grid.device : device_of(arguments, name_);
  const Device device = given ? *given : Device{host.current_gpu()};
  if (device.is_cpu()) {
    fail<ValueError>(
        "{}[grid, block] runs on a GPU and got CPU tensors; move them with .cuda(), or "
        "write a DS_JIT_KERNEL and launch it as kernel[count]",
        name_);
  }
  const Function& function = prepare(host, jit::Style::kPlain, device);
  BoundArguments bound(function.signature(), arguments, name_);
  if (std::ranges::count(grid.geometry.grid, 0U) > 0) return;
  begin_launch(host, bound.written());
  void* stream = grid.stream ? *grid.stream : host.current_stream(device.index);
  function.on_gpu().launch(grid.geometry, stream, bound.addresses(), grid.may_start_early);
  hand_back(arguments, stream);
  if (checks_bounds_) report_fault(host, function, stream, arguments);
}

void Kernel::append_to(cuda::KernelChain& chain, Host& host, const cuda::Geometry& geometry,
                       std::span<const Argument> arguments) const {
  const Function& function = prepare(host, jit::Style::kPlain, Device{chain.gpu()});
  BoundArguments bound(function.signature(), arguments, name_);
  begin_launch(host, bound.written());
  chain.append(function.on_gpu(), geometry, bound.addresses());
}

void Kernel::begin_launch(Host& host, std::span<void* const> written) const {
  if (!written.empty()) {
    if (host.is_recording_gradient_of(written)) {
      fail<ValueError>(
          "{} may write to a tensor that requires grad, and autograd cannot see what it does, so "
          "the gradient would be wrong; make the parameter const if it is only read, or launch "
          "under torch.no_grad(), or inside a torch.autograd.Function or a torch.library.custom_op "
          "that gives the gradient",
          name_);
    }
    host.mark_written(written);
  }
  launches_.fetch_add(1, std::memory_order_relaxed);
}

void Kernel::report_fault(Host& host, const Function& function, void* stream,
                          std::span<const Argument> arguments) const {
  std::optional<detail::BoundsFault> fault;
  host.run_slow([&] {
    const platform::ForkGuard no_forks;
    fault = function.take_fault(stream);
  });
  if (!fault) return;
  const auto culprit = std::ranges::find_if(arguments, [&](const Argument& argument) {
    const auto* tensor = std::get_if<Tensor>(&argument);
    return tensor != nullptr && tensor->data == fault->data &&
           (fault->axis >= 0 || tensor->length == fault->size);
  });
  const std::string_view kind = fault->axis < 0 ? "a span" : "a view";
  fail<BoundsError>(
      "{} used index {} {}of {}, which has {} elements; correct the count or the kernel's indexing",
      name_, fault->index, fault->axis < 0 ? "" : format_text("on axis {} ", fault->axis),
      culprit == arguments.end() ? std::string(kind)
                                 : format_text("argument {}", culprit - arguments.begin() + 1),
      fault->size);
}

}  // namespace ds_jit::runtime
