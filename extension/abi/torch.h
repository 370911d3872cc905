// What an extension asks of torch.
#pragma once

#include "basics.h"

namespace ds_jit::abi {

// A reference to a tensor. Where operators are called directly it is libtorch's at::Tensor, and
// elsewhere it is the Python object.
using TensorHandle = void*;

// The enums are c10's.
struct TensorFacts {
  const void* sizes;    // Null for a nested tensor.
  const void* strides;  // Null for a layout that has none.
  Integer rank, elements, offset;
  int dtype, layout, device_type, device_index;
};

// The registers and the stack of a call into libtorch. The first of each kind of register gets the
// result.
struct DirectCall {
  void* function;
  Integer integers[6];
  double reals[8];
  unsigned stack_words;
  Integer stack[48];
};

}  // namespace ds_jit::abi

// clang-format off
#define DS_JIT_DETAIL_TORCH_IMPORTS(apply)                                                     \
  /* These two need the GIL. The first gives null for an object that is no tensor. */          \
  apply(hold_tensor, TensorHandle(Object*))                                                    \
  apply(tensor_object, Result(const TensorHandle*))                                            \
  apply(drop_tensor, void(TensorHandle*))                                                      \
  /* Each is false if only Python can tell. */                                                 \
  apply(describe_tensor, bool(const TensorHandle*, TensorFacts*))                              \
  apply(find_tensor_data, bool(const TensorHandle*, void** data))                              \
  /* at::_ops::NAME::call, if it has these parameters, or null. Also gives at::Tensor(). */    \
  apply(find_operator, void*(const char* name, const char* parameters, TensorHandle* undefined)) \
  /* Any other function of libtorch's, by its mangled name, or null. */                        \
  apply(find_exported, void*(const char* name))                                                \
  apply(call_directly, Result(DirectCall*))                                                    \
  apply(free_for_libtorch, void(void*))                                                        \
  /* The GIL, and a turn if this thread had the GIL already. The first gives a token. */       \
  apply(enter_torch, void*())                                                                  \
  apply(leave_torch, void(void* token))                                                        \
  /* Destructors of static objects run after that. */                                          \
  apply(python_has_ended, bool())                                                              \
  /* torch's current GPU, which is not CUDA's while it puts off making a context for it. */    \
  apply(current_gpu, Result(int* gpu))                                                         \
  apply(exchange_gpu, Result(int* gpu, bool may_put_off))                                      \
  apply(current_stream, Result(int gpu, void** stream))
// clang-format on
