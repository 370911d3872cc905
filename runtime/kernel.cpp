#include "runtime/kernel.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/error.h"
#include "runtime/cpu_linker.h"

namespace ds_jit::runtime {
namespace {

constexpr std::int64_t kElementsPerThread = 32768;  // Less is not worth waking a CPU thread for.
constexpr unsigned kThreadsPerBlock = 256;

void run_on_cpu(Host& host, const Function& function, const Indices& indices, void** arguments) {
  struct Call {
    cpu::EntryPoint entry;
    void** arguments;
  } call{reinterpret_cast<cpu::EntryPoint>(function.address), arguments};

  const std::int64_t pieces = indices.elements / kElementsPerThread;
  if (pieces < 2) {
    call.entry(0, indices.count, arguments);
    return;
  }
  const Host::RangeFunction run_range = [](std::int64_t begin, std::int64_t end, void* context) {
    const auto& [entry, arguments] = *static_cast<Call*>(context);
    entry(begin, end, arguments);
  };
  const std::int64_t grain = std::max<std::int64_t>(indices.count / pieces, 1);
  host.run_slow([&] { host.parallel_for(indices.count, grain, run_range, &call); });
}

std::int64_t largest_tensor(std::span<const Argument> arguments) {
  std::int64_t largest = 0;
  for (const Argument& argument : arguments) {
    if (const auto* tensor = std::get_if<Tensor>(&argument)) {
      largest = std::max(largest, tensor->length);
    }
  }
  return largest;
}

}  // namespace

Kernel::Kernel(std::shared_ptr<const jit::Source> source, std::string name)
    : source_(std::move(source)), name_(std::move(name)) {
  jit::validate_kernel_name(name_);
}

jit::Job Kernel::job(jit::Style style, jit::Backend backend) const {
  return jit::Job::make(*source_, name_, style, backend);
}

const Function& Kernel::prepare(Host& host, jit::Style style, Device device) const {
  if (device.index >= cuda::kMaxGpus) {
    fail<ValueError>("ds_jit reaches {} GPUs, not {}; select fewer with CUDA_VISIBLE_DEVICES",
                     cuda::kMaxGpus, device.name());
  }
  auto& known = (style == jit::Style::kPortable ? portable_ : plain_)[device.index + 1];
  if (known == nullptr) {
    const auto backend = device.is_cpu() ? jit::Backend::kCpu : jit::Backend::kCuda;
    host.run_slow([&] { known = &host.loader().load(job(style, backend), device); });
  }
  return *known;
}

void Kernel::launch(Host& host, const Indices& indices, std::span<const Argument> arguments) const {
  std::int64_t count = indices.count;
  if (count < 0)
    fail<ValueError>("{} cannot run {} times; give a count of 0 or more", name_, count);
  const Device device = device_of(arguments, name_).value_or(Device{});
  const Function& function = prepare(host, jit::Style::kPortable, device);
  BoundArguments bound(std::span(function.signature).subspan(1), arguments, name_);
  if (count == 0) return;
  host.mark_written(bound.written());

  if (device.is_cpu()) {
    const std::int64_t elements = std::max({count, indices.elements, largest_tensor(arguments)});
    run_on_cpu(host, function, {.count = count, .elements = elements}, bound.addresses());
    return;
  }
  const auto blocks = static_cast<unsigned>(std::min<std::int64_t>(
      ((count - 1) / kThreadsPerBlock) + 1, std::numeric_limits<std::int32_t>::max()));
  cuda::launch(device.index, function.address,
               {.grid = {blocks, 1, 1}, .block = {kThreadsPerBlock, 1, 1}},
               host.current_stream(device.index), bound.addresses_after(&count));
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
  BoundArguments bound(function.signature, arguments, name_);
  if (std::ranges::count(grid.geometry.grid, 0U) > 0) return;
  host.mark_written(bound.written());
  cuda::launch(device.index, function.address, grid.geometry,
               grid.stream ? *grid.stream : host.current_stream(device.index), bound.addresses());
}

}  // namespace ds_jit::runtime
