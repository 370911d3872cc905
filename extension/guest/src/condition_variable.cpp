// libc++'s timed mutexes need its condition variables. Those refer to std::thread in one function,
// which only a thread of an extension's own would call.

#include <condition_variable.cpp>  // NOLINT(bugprone-suspicious-include)

asm(".weak _ZNSt3__119__thread_local_dataEv, _ZNSt3__115__thread_structC1Ev\n"
    ".weak "
    "_ZNSt3__115__thread_struct25notify_all_at_thread_exitEPNS_18condition_variableEPNS_5mutexE\n"
    ".weak pthread_getspecific, pthread_setspecific");
