#include "python/bindings/torch/cublas_handle.h"

#include "python/bindings/torch/api.h"

namespace ds_jit::python {
namespace {

// Looked up at the first product, since a build of torch for the CPU lacks them. They are what
// torch.cuda's functions call once CUDA has started, which a GPU tensor shows that it has.
struct CudaFunctions {
  py::module_ torch = TorchApi::get().module;
  py::object get_device = torch.attr("_C").attr("_cuda_getDevice");
  py::object set_device = torch.attr("cuda").attr("set_device");
  py::object get_handle = torch.attr("_C").attr("_cuda_getCurrentBlasHandle");
  int cuda_major = std::stoi(torch.attr("version").attr("cuda").cast<std::string>());
};

class CurrentDevice {
 public:
  CurrentDevice(const CudaFunctions& cuda, int gpu)
      : set_(cuda.set_device), before_(cuda.get_device()), changed_(before_.cast<int>() != gpu) {
    if (changed_) set_(gpu);
  }
  CurrentDevice(const CurrentDevice&) = delete;
  CurrentDevice& operator=(const CurrentDevice&) = delete;
  ~CurrentDevice() {
    if (changed_) Py_XDECREF(PyObject_CallOneArg(set_.ptr(), before_.ptr()));
  }

 private:
  py::handle set_;
  py::object before_;
  bool changed_;
};

}  // namespace

void with_torch_cublas(int gpu, const std::function<void(const runtime::Host::Cublas&)>& work) {
  static const CudaFunctions* functions = nullptr;
  const CudaFunctions& cuda = made_once(functions, [] { return CudaFunctions(); });
  const CurrentDevice current(cuda, gpu);
  work({.cuda_major = cuda.cuda_major, .handle = PyLong_AsVoidPtr(cuda.get_handle().ptr())});
}

}  // namespace ds_jit::python
