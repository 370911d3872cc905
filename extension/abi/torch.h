// What an extension asks of torch.
#pragma once

#include "basics.h"

namespace ds_jit::abi {

enum class Kind : unsigned char {
  kAbsent,  // An argument that was left out.
  kNone,
  kEmpty,  // `{}`, which is None or an empty list, as the function needs.
  kBool,
  kInteger,
  kReal,
  kText,
  kObject,
  kTensor,
  kDType,   // The number of a c10::ScalarType.
  kDevice,  // `integer` is a c10::DeviceType, and `size` is the index or -1.
  kMemoryFormat,
  kLayout,
  kOptions,  // Points to an Options.
  kList,     // Points to `size` Values.
  kTuple,
  kIntegers,  // Points to `size` Integers.
  kReals,
  kTensors,  // Points to `size` pointers, each null or to a pointer to an Object.
};

// A C++ value on its way to or from Python. It owns nothing.
struct Value {
  Kind kind = Kind::kAbsent;
  Integer size = 0;
  union {
    Integer integer = 0;
    double real;
    const void* address;
    Object* object;
  };
};

// A TensorOptions. Each member is -1 until it is set.
struct Options {
  signed char dtype = -1, device_type = -1, device_index = -1, layout = -1;
  signed char requires_grad = -1, pinned_memory = -1, memory_format = -1;
};

struct TensorFacts {
  static constexpr int kMaxRank = 16;

  void* data;
  Integer elements;
  int rank;
  signed char dtype, device_type, device_index;
  bool is_strided;
  Integer sizes[kMaxRank];
  Integer strides[kMaxRank];
};

}  // namespace ds_jit::abi

// clang-format off
#define DS_JIT_DETAIL_TORCH_IMPORTS(apply)                                              \
  apply(make_object, Result(const Value*))                                                     \
  /* False if the object is no such value. A list gives its size; `convert` allows casts. */   \
  apply(read_object, bool(Object*, Kind, bool convert, Value*))                                \
  apply(get_item, Result(Object* sequence, Integer index))                                     \
  apply(get_attribute, Result(Object*, const char* name))                                      \
  /* A function of the module ds_jit.cpp_extension._helpers. */                                \
  apply(find_helper, Result(const char* name))                                                 \
  apply(call, Result(Object* callee, const Value* arguments, int count))                       \
  apply(describe_tensor, Result(Object*, TensorFacts*))                                 \
  apply(current_stream, Result(int gpu, void** stream))
// clang-format on
