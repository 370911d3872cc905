// Threads, their variables and destructors, and the destructors that run at exit. The processor's
// thread pointer belongs to the process's own C library, so the host keeps each thread's record.

#include <ds_jit/extension/imports.h>
#include <pthread.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <utility>
#include <vector>

#include "../precision.h"
#include "futex.h"

extern "C" void ds_jit_prepare_musl_thread(void* record);

namespace ds_jit::extension {
namespace {

struct Destructor {
  void (*run)(void*);
  void* object;
};

// What Clang makes for each thread_local variable.
struct ThreadVariable {
  size_t bytes, alignment;
  std::atomic<size_t> slot;  // 0 until it is first used.
  const void* initial;
};

// What pthread_exit throws.
struct ThreadExit {};

// Variables and keys share one numbering, and a number is never used again.
std::atomic<size_t> last_slot;

// These are used before any constructor has run, and until the process ends.
SmallLock tables_lock;
[[clang::no_destroy]] constinit std::vector<void (*)(void*)> key_destructors;  // By slot.
[[clang::no_destroy]] constinit std::vector<Destructor> exit_destructors;

std::atomic<int> own_threads;

// A pthread_t is the address of one.
struct Thread {
  enum State : unsigned char { kJoinable, kDetached, kEnded };

  Thread() { ds_jit_prepare_musl_thread(this); }

  static Thread& of(pthread_t thread) { return *reinterpret_cast<Thread*>(thread); }

  static Thread& current() {
    if (void* known = abi::ds_jit_this_thread()) return *static_cast<Thread*>(known);
    auto* const visitor = new Thread;
    visitor->state = kDetached;
    visitor->attach();
    return *visitor;
  }

  void attach() {
    abi::ds_jit_set_this_thread(this, [](void* self) { static_cast<Thread*>(self)->end(); });
  }

  void*& slot(size_t number) {
    if (number >= slots.size()) slots.resize(2 * (number + 1));
    return slots[number];
  }

  void destroy_variables() {
    while (!destructors.empty()) {
      const Destructor last = destructors.back();
      destructors.pop_back();
      last.run(last.object);
    }
  }

  // False if there were none.
  bool destroy_values_of_keys() {
    bool has_destroyed = false;
    for (size_t number = 0; number < slots.size(); ++number) {
      if (slots[number] == nullptr) continue;
      std::unique_lock lock(tables_lock);
      const auto destroy = number < key_destructors.size() ? key_destructors[number] : nullptr;
      lock.unlock();
      if (destroy == nullptr) continue;
      destroy(std::exchange(slots[number], nullptr));
      has_destroyed = true;
    }
    return has_destroyed;
  }

  void end() {
    destroy_variables();
    for (int round = 0; round < PTHREAD_DESTRUCTOR_ITERATIONS && destroy_values_of_keys();
         ++round) {
      destroy_variables();
    }
    for (void* each : variables) std::free(each);
    abi::ds_jit_set_this_thread(nullptr, nullptr);
    if (state.exchange(kEnded) == kDetached) {
      delete this;
    } else {
      wake_waiters(state);  // The joiner may have deleted it already, and the kernel does not mind.
    }
  }

  void run() {
    const FullPrecision precision;
    attach();
    try {
      result = function(argument);
    } catch (const ThreadExit&) {  // NOLINT(bugprone-empty-catch): the result has been set.
    }
    end();
    --own_threads;
  }

  alignas(16) char musls_part[256]{};
  Word state = kJoinable;
  void* (*function)(void*) = nullptr;
  void* argument = nullptr;
  void* result = nullptr;
  std::vector<void*> slots, variables;
  std::vector<Destructor> destructors;
};

[[gnu::noinline]] void* create_variable(ThreadVariable& variable, Thread& thread) {
  if (size_t unset = 0; variable.slot == unset) {
    variable.slot.compare_exchange_strong(unset, ++last_slot);
  }
  void*& place = thread.slot(variable.slot);
  if (place != nullptr) return place;
  place = thread.variables.emplace_back(aligned_alloc(variable.alignment, variable.bytes));
  return variable.initial == nullptr ? std::memset(place, 0, variable.bytes)
                                     : std::memcpy(place, variable.initial, variable.bytes);
}

}  // namespace

extern "C" {

void* ds_jit_thread_pointer() { return &Thread::current(); }

bool ds_jit_has_own_threads() { return own_threads > 0; }

void* __emutls_get_address(ThreadVariable* variable) {
  Thread& thread = Thread::current();
  const size_t number = variable->slot.load(std::memory_order_relaxed);
  void* const place = number < thread.slots.size() ? thread.slots[number] : nullptr;
  return place != nullptr ? place : create_variable(*variable, thread);
}

int pthread_create(pthread_t* result, const pthread_attr_t* attributes, void* (*function)(void*),
                   void* argument) {
  constexpr size_t kGlibcsStackBytes = 8 << 20;
  size_t stack_bytes = 0;
  int detachment = PTHREAD_CREATE_JOINABLE;
  if (attributes != nullptr) {
    pthread_attr_getstacksize(attributes, &stack_bytes);
    pthread_attr_getdetachstate(attributes, &detachment);
  }
  auto* const thread = new Thread;
  thread->state = detachment == PTHREAD_CREATE_DETACHED ? Thread::kDetached : Thread::kJoinable;
  thread->function = function;
  thread->argument = argument;
  *result = reinterpret_cast<pthread_t>(thread);
  ++own_threads;
  const auto run = [](void* self) { static_cast<Thread*>(self)->run(); };
  const auto bytes = static_cast<abi::Integer>(std::max(stack_bytes, kGlibcsStackBytes));
  if (abi::ds_jit_start_thread(bytes, run, thread)) return 0;
  --own_threads;
  delete thread;
  return EAGAIN;
}

int pthread_join(pthread_t joined, void** result) {
  Thread& thread = Thread::of(joined);
  if (&thread == &Thread::current()) return EDEADLK;
  if (thread.state == Thread::kDetached) return EINVAL;
  while (thread.state != Thread::kEnded) wait_while_equal(thread.state, Thread::kJoinable);
  if (result != nullptr) *result = thread.result;
  delete &thread;
  return 0;
}

int pthread_detach(pthread_t detached) {
  Thread& thread = Thread::of(detached);
  if (thread.state.exchange(Thread::kDetached) == Thread::kEnded) delete &thread;
  return 0;
}

void pthread_exit(void* result) {
  Thread::current().result = result;
  throw ThreadExit();
}

int pthread_key_create(pthread_key_t* key, void (*destroy)(void*)) {
  const std::scoped_lock lock(tables_lock);
  *key = static_cast<pthread_key_t>(++last_slot);
  key_destructors.resize(*key + 1);
  key_destructors[*key] = destroy;
  return 0;
}

int pthread_key_delete(pthread_key_t key) {
  const std::scoped_lock lock(tables_lock);
  if (key >= key_destructors.size()) return EINVAL;
  key_destructors[key] = nullptr;
  return 0;
}

void* pthread_getspecific(pthread_key_t key) { return Thread::current().slot(key); }

int pthread_setspecific(pthread_key_t key, const void* value) {
  Thread::current().slot(key) = const_cast<void*>(value);
  return 0;
}

// Only a debugger would show the name.
int pthread_setname_np(pthread_t /*thread*/, const char* /*name*/) { return 0; }

int __cxa_thread_atexit(void (*destroy)(void*), void* object, void* /*library*/) {
  Thread::current().destructors.push_back({destroy, object});
  return 0;
}

int __cxa_atexit(void (*destroy)(void*), void* object, void* /*library*/) {
  const std::scoped_lock lock(tables_lock);
  exit_destructors.push_back({destroy, object});
  return 0;
}

int atexit(void (*function)()) {
  const auto call = [](void* erased) { reinterpret_cast<void (*)()>(erased)(); };
  return __cxa_atexit(call, reinterpret_cast<void*>(function), nullptr);
}

// What exit does before it ends the process.
abi::Result ds_jit_finish() {
  const FullPrecision precision;
  Thread::current().destroy_variables();
  for (std::unique_lock lock(tables_lock); !exit_destructors.empty(); lock.lock()) {
    const Destructor last = exit_destructors.back();
    exit_destructors.pop_back();
    lock.unlock();
    last.run(last.object);
  }
  (void)std::fflush(nullptr);
  abi::ds_jit_set_this_thread(&Thread::current(), nullptr);  // Windows would end it once more.
  return {};
}

}  // extern "C"
}  // namespace ds_jit::extension
