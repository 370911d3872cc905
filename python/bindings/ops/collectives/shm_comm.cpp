// The op deepspeed_shm_comm. ds_jit._collectives introduces the ranks to each other, since that
// takes torch.distributed.

#include "python/bindings/core/op_binding.h"
#include "python/bindings/core/threads.h"
#include "python/bindings/torch/bridge.h"
#include "runtime/ops/collectives/communicator.h"

namespace ds_jit::python::collectives {
namespace {

using runtime::collectives::Communicator;

// DeepSpeed sends bfloat16 and float16 elsewhere below this level, which is AVX-512 for its own
// kernels. Ours are compiled for whichever CPU they run on.
constexpr int kLevelForEveryDtype = 2;

void define_communicator(py::module_& op) {
  py::class_<Communicator> communicator(op, "_Communicator", py::module_local());
  communicator.def(py::init([](int rank, int threads, double timeout) {
    return std::make_unique<Communicator>(rank, threads, std::chrono::duration<double>(timeout),
                                          check_interrupt);
  }));
  define(communicator, "address(self)", [](Communicator& self) { return self.address(); });
  define(communicator, "connect(self, addresses)",
         [](Communicator& self, const std::vector<std::string>& all) { self.connect(all); });
  define(communicator, "all_reduce(self, tensor, group='')",
         [](Communicator& self, py::handle tensor, const std::string& group) {
           self.all_reduce(torch_host(), view_tensor(tensor, {"tensor"}), group);
         });
}

const OpBinding shm_comm_binding(runtime::collectives::shm_comm_op, [](py::module_& op) {
  define(op, "initialize(size, rank)", [](int size, int rank) {
    py::module_::import("ds_jit._collectives").attr("initialize")(size, rank);
  });
  define(op, "vector_kernel_level()", [] { return kLevelForEveryDtype; });
  define_communicator(op);
});

}  // namespace
}  // namespace ds_jit::python::collectives
