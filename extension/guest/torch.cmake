# torch's headers, and its part of the support library.

function(add_forwarding_headers ours)
  list(TRANSFORM ours REPLACE ".+" "#include <ds_jit/extension/\\0.h>\n")
  string(JOIN "" text ${ours})
  foreach(name IN LISTS ARGN)
    file(CONFIGURE OUTPUT "${generated_headers}/${name}" CONTENT "${text}")
  endforeach()
endfunction()

add_forwarding_headers("aten;library" torch/extension.h torch/python.h)
add_forwarding_headers("aten;library"
  torch/torch.h torch/all.h torch/script.h torch/types.h torch/library.h torch/serialize/tensor.h
  ATen/ATen.h ATen/AccumulateType.h ATen/DeviceGuard.h ATen/Dispatch.h ATen/OpMathType.h
  ATen/Parallel.h ATen/TensorUtils.h ATen/core/TensorAccessor.h c10/util/BFloat16.h
  c10/util/Exception.h c10/util/Half.h c10/macros/Macros.h)
add_forwarding_headers(aten_cuda
  ATen/cuda/Atomic.cuh ATen/cuda/CUDAApplyUtils.cuh ATen/cuda/CUDAContext.h ATen/cuda/Exceptions.h
  c10/cuda/CUDAException.h c10/cuda/CUDAGuard.h c10/cuda/CUDAStream.h THC/THCAtomics.cuh)
add_forwarding_headers("aten_cuda;kernel_loop" ATen/cuda/detail/KernelUtils.h)

add_own_unit(torch arguments messages tensor torch_cuda checks aten)
