// The C functions through which an extension reaches Python, torch and the GPU, and the structs
// that they take. ds_jit itself compiles this file too.
#pragma once

namespace ds_jit::abi {

using Integer = long long;

struct Object;  // A PyObject.

// What a function that can fail returns. The caller owns both references.
struct Result {
  Object* value;
  Object* error;  // A Python exception, or null.
};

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

// A kernel or a variable, as Clang's generated code registers it.
struct DeviceSymbol {
  const void* host_address;
  const char* mangled_name;
  bool is_variable;
  bool is_constant;
};

struct Launch {
  unsigned grid[3], block[3];
  Integer shared_bytes;
  void* stream;
  void** arguments;
};

// The most arguments of any function of CUDA's runtime or of cuBLAS that is forwarded.
inline constexpr int kMaxLibraryArguments = 24;

// Bytes that each thread has for the support library. They start as zeros.
inline constexpr int kThreadBlockBytes = 512;

#ifdef _WIN32
#define DS_JIT_DETAIL_CALLBACK __attribute__((sysv_abi))
#else
#define DS_JIT_DETAIL_CALLBACK
#endif

// `keywords` names the last arguments, as in Python's vectorcall, and may be null.
using Callback = DS_JIT_DETAIL_CALLBACK Result (*)(void* context, Object* const* arguments,
                                                   Integer positional, Object* keywords);
using RangeCallback = DS_JIT_DETAIL_CALLBACK void (*)(Integer begin, Integer end, void* context);

}  // namespace ds_jit::abi

// An extension calls each as ds_jit_NAME, from any thread, with or without the GIL.
// clang-format off
#define DS_JIT_DETAIL_PYTHON_IMPORTS(apply)                                                    \
  apply(retain, void(Object*))                                                                 \
  apply(release, void(Object*))                                                                \
  apply(make_object, Result(const Value*))                                                     \
  /* False if the object is no such value. A list gives its size; `convert` allows casts. */   \
  apply(read_object, bool(Object*, Kind, bool convert, Value*))                                \
  apply(get_item, Result(Object* sequence, Integer index))                                     \
  apply(get_attribute, Result(Object*, const char* name))                                      \
  /* A function of the module ds_jit.cpp_extension._helpers. */                                \
  apply(find_helper, Result(const char* name))                                                 \
  apply(call, Result(Object* callee, const Value* arguments, int count))                       \
  apply(make_function, Result(const char* name, const char* doc, Callback, void* context))     \
  apply(describe_tensor, Result(Object*, TensorFacts*))                                        \
  apply(parallel_for, void(Integer count, Integer grain, RangeCallback, void* context))        \
  apply(current_stream, Result(int gpu, void** stream))                                        \
  apply(register_symbol, void(const DeviceSymbol*))                                            \
  apply(launch, Result(const void* kernel, int gpu, const Launch*))                            \
  apply(kernel_attribute, Result(const void* kernel, int gpu, int attribute, bool set, int*))  \
  apply(kernel_occupancy, Result(const void* kernel, int gpu, int block, Integer shared, int*))\
  apply(find_variable, Result(const void* variable, int gpu, void** address, Integer* bytes))  \
  /* Calls a function of torch's own "cudart" or "cublas" that takes only integers. */         \
  apply(call_library, Result(const char* library, const char* name, const Integer*, Integer*))

#define DS_JIT_DETAIL_SYSTEM_IMPORTS(apply)                       \
  apply(allocate, void*(Integer bytes))                           \
  apply(deallocate, void(void*))                                  \
  apply(thread_block, void*())                                    \
  apply(write, void(int descriptor, const char*, Integer bytes))  \
  apply(nanoseconds, Integer(bool steady))                        \
  apply(sleep, void(Integer nanoseconds))                         \
  apply(entropy, unsigned())
// clang-format on
