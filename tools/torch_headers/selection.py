"""What each of torch's header names gives."""

import re
from fnmatch import fnmatchcase

# These are taken as they are, with all that they include.
TAKEN = """
    torch/headeronly/* torch/csrc/stable/* torch/csrc/inductor/aoti_torch/c/shim.h
    torch/{cuda,enum,fft,special,types,version}.h torch/nn/functional.h
    torch/csrc/utils/tensor_flatten.h
    c10/macros/* c10/cuda/CUDA{Algorithm,MathCompat}.h
    c10/core/{Backend,DeviceArray,DynamicCast,StreamGuard,alignment}.h
    c10/util/{BFloat16,Float,Half,Type,q}*.h
    c10/util/{C++17,CallOnce,Enumerate,FunctionRef,IntegerDivider,Load,MathConstants,ScopeExit}.h
    c10/util/{SmallBuffer,Synchronized,Unroll,accumulate,bit_cast,copysign,flat_hash_map,hash}.h
    c10/util/{floating_point_utils,generic_math,llvmMathExtras,overloaded,safe_numerics}.h
    c10/util/{ssize,strides}.h
    ATen/{AccumulateType,CollapseDims,Dispatch_v2,InferSize,NumericUtils,OpMathType}.h
    ATen/{ceil_div,div_rtn,dlpack}.h
    ATen/core/{Array,MT19937RNGEngine,PhiloxRNGEngine,TransformationHelper}.h
    ATen/cpu/vec/{functional,vec}.h
    ATen/cuda/{ApplyGridUtils,AsmUtils,Atomic,CUDAApplyUtils,CUDAGraphsUtils,CUDATensorMethods}.cuh
    ATen/cuda/{DeviceUtils,NumericLimits,ScanUtils,StatelessPhilox4x32,cub_definitions}.cuh
    ATen/cuda/{CUDADataType,CUDAUtils,ThrustAllocator}.h
    ATen/cuda/detail/{IntegerDivider.cuh,KernelUtils.h}
    ATen/native/{GridSamplerUtils,Math}.h ATen/native/cuda/{LaunchUtils,thread_constants}.h
    ATen/native/cuda/{DeviceSqrt,GridSampler,KernelUtils,UpSample,block_reduce,im2col,vol2col}.cuh
"""

NOTHING = "c10/macros/Macros.h"

# A header that needs libtorch's insides, and the one that has what ds_jit offers of its subject.
_FORWARDS = {
    NOTHING: """
        c10/core/impl/{GPUTrace,PyInterpreter,TorchDispatchModeTLS}.h
        c10/cuda/impl/cuda_cmake_macros.h
        ATen/StorageUtils.h ATen/detail/CUDAHooksInterface.h
        ATen/cuda/detail/CUDAHooks.h c10/util/logging_is_google_glog.h
    """,
    "c10/core/Storage.h": "c10/core/StorageImpl.h",
    "c10/core/SymInt.h": "c10/core/Sym{Bool,Float,NodeImpl}.h",
    "c10/core/TensorImpl.h": "c10/core/UndefinedTensorImpl.h",
    "c10/cuda/CUDAException.h": "c10/cuda/CUDADeviceAssertionHost.h",
    "ATen/core/ivalue.h": "ATen/core/{ivalue_inl,jit_type,stack}.h",
    "ATen/Functions.h": "ATen/NativeFunctions.h",
    "ds_jit/extension/parallel.h": "ATen/Parallel{,-inl,Native,OpenMP}.h",
    "ATen/cuda/Atomic.cuh": "THC/THCAtomics.cuh",
    "ATen/cuda/DeviceUtils.cuh": "THC/THCDeviceUtils.cuh",
    "ATen/cuda/CUDAContext.h": "THC/THC.h",
    "torch/all.h": "torch/{script,serialize/tensor,torch}.h",
    "torch/extension.h": "torch/python.h",
    "torch/csrc/utils/pybind.h": """
        torch/csrc/{Device,Dtype,DynamicTypes,Exceptions,THP,python_headers}.h
        torch/csrc/autograd/python_variable.h torch/csrc/jit/python/pybind_utils.h
    """,
}

# Sources include many headers that they do not use. Any other name gives the first that fits.
_UMBRELLAS = {
    "": "ATen/ops/*_{dispatch,meta,native,ops}.h ATen/{hip,metal,miopen,mps,xpu}/*",
    "ATen/cuda/CUDAContext.h": "{ATen,c10}/cuda/* ATen/native/cuda/* torch/csrc/cuda/*",
    "ATen/ATen.h": "c10/{core,util}/* ATen/{core,ops}/*",
    "torch/all.h": """
        torch/nn/* torch/csrc/autograd/* torch/csrc/jit/{api,runtime,serialization}/*
        torch/csrc/utils/*
    """,
}


def _expanded(patterns: str) -> list[str]:
    """Splits at white space, and expands braces as a shell does."""
    names = []
    for pattern in patterns.split():
        if braces := re.search(r"\{([^}]*)\}", pattern):
            for choice in braces[1].split(","):
                names += _expanded(pattern[: braces.start()] + choice + pattern[braces.end() :])
        else:
            names.append(pattern)
    return names


_TAKEN = _expanded(TAKEN)
FORWARDS = {name: target for target, names in _FORWARDS.items() for name in _expanded(names)}
UMBRELLAS = [(each, target) for target, names in _UMBRELLAS.items() for each in _expanded(names)]


def is_torchs(name: str) -> bool:
    """The wheel also has other projects' headers."""
    return name.startswith(("ATen/", "c10/", "torch/"))


def is_taken(name: str) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in _TAKEN)


def forward_of(name: str) -> str | None:
    if name.startswith("ATen/ops/") and name not in ("ATen/ops/from_blob.h", "ATen/ops/tensor.h"):
        return "ATen/Functions.h"
    return FORWARDS.get(name)


def umbrella_of(name: str) -> str | None:
    for pattern, target in UMBRELLAS:
        if fnmatchcase(name, pattern):
            return target
    folder = name.rpartition("/")[0]
    return {"ATen": "ATen/ATen.h", "ATen/native": "ATen/ATen.h", "torch": "torch/all.h"}.get(folder)


def forwarding(target: str) -> str:
    return f"#include <{target}>\n"
