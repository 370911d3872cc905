// Keeps a fork from happening while another thread holds a lock in the linker, SQLite or the cache.
// The child would inherit that lock with nobody to release it.
#pragma once

namespace ds_jit::platform {

// Other threads' forks wait while one of these lives. Guards may be nested.
class ForkGuard {
 public:
  ForkGuard();
  ForkGuard(const ForkGuard&) = delete;
  ForkGuard& operator=(const ForkGuard&) = delete;
  ~ForkGuard();

  // Suspends this thread's guards for as long as it exists. Use one around every long wait, and
  // around every call into Python, where a signal handler may itself fork.
  class Suspension {
   public:
    Suspension();
    Suspension(const Suspension&) = delete;
    Suspension& operator=(const Suspension&) = delete;
    ~Suspension();

   private:
    int guards_;
  };

  // For the thread that forks.
  static void before_fork();
  static void after_fork_in_parent();
  static void after_fork_in_child();
};

}  // namespace ds_jit::platform
