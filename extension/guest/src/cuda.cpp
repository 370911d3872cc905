// The functions that Clang's generated code calls in place of CUDA's runtime, and cuda_support.h.

#include <ds_jit/extension/cuda_support.h>
#include <ds_jit/extension/host_calls.h>

#include <vector>

namespace ds_jit::extension {
namespace {

struct Extent {  // A dim3.
  unsigned x, y, z;
};

// What <<<>>> gave.
struct Configuration {
  Extent grid, block;
  size_t shared_bytes;
  void* stream;
};

struct Launches {
  std::vector<Configuration> pending;  // An argument of a launch may itself launch a kernel.
  bool has_just_taken_one = false;
  int unread_error = 0;
};

thread_local Launches launches;
bool any_launch_has_failed = false;  // It spares every other call the thread's variables.

int take_unread_error() {
  const bool may_have_one = __atomic_load_n(&any_launch_has_failed, __ATOMIC_RELAXED);
  return may_have_one ? std::exchange(launches.unread_error, 0) : 0;
}

}  // namespace

void find(const char* name, abi::CudaFunction& function) {
  abi::CudaFunction found{};
  check(abi::ds_jit_find_cuda_function(name, &found));
  function.follows_windows_convention = found.follows_windows_convention;
  __atomic_store_n(&function.address, found.address, __ATOMIC_RELEASE);
}

const void* translated(const void* address) {
  check(abi::ds_jit_translate_symbol(&address));
  return address;
}

void refuse_on_windows(const char* what) {
  throw std::runtime_error(std::string("ds_jit does not support ") + what + " on Windows");
}

bool follows_chevrons() { return std::exchange(launches.has_just_taken_one, false); }

void note_unread_launch_error(int status) {
  __atomic_store_n(&any_launch_has_failed, true, __ATOMIC_RELAXED);
  launches.unread_error = status;
}

void forget_launch_error() { take_unread_error(); }

void raise_unread_launch_error() {
  if (const int status = take_unread_error()) check(abi::ds_jit_launch_error(status));
}

extern "C" {

const void* __cudaRegisterFatBinary(const void* wrapper) { return wrapper; }
void __cudaRegisterFatBinaryEnd(const void* /*file*/) {}
void __cudaUnregisterFatBinary(const void* /*file*/) {}

// For relocatable code. The linker leaves out the name's ending, which differs for each file.
void __cudaRegisterLinkedBinary(void (*register_symbols)(const void*), const void* wrapper) {
  register_symbols(wrapper);
}

void __cudaRegisterFunction(const void* /*file*/, const void* stub, const char* name) {
  const abi::DeviceSymbol symbol{stub, name};
  abi::ds_jit_register_symbol(&symbol);
}

void __cudaRegisterVar(const void* /*file*/, const void* shadow, const char* name,
                       const char* /*same_name*/, int /*is_extern*/, abi::Integer bytes,
                       int is_constant) {
  const abi::DeviceSymbol symbol{shadow, name, bytes, true, is_constant != 0};
  abi::ds_jit_register_symbol(&symbol);
}

unsigned __cudaPushCallConfiguration(Extent grid, Extent block, size_t shared, void* stream) {
  launches.pending.push_back({grid, block, shared, stream});
  return 0;
}

unsigned __cudaPopCallConfiguration(Extent* grid, Extent* block, size_t* shared, void** stream) {
  Launches& own = launches;
  if (own.pending.empty()) throw std::logic_error("a kernel was called without <<<>>>");
  const Configuration last = own.pending.back();
  own.pending.pop_back();
  own.has_just_taken_one = true;
  *grid = last.grid;
  *block = last.block;
  *shared = last.shared_bytes;
  *stream = last.stream;
  return 0;
}

}  // extern "C"
}  // namespace ds_jit::extension
