// What musl's sources need underneath them.

#define _GNU_SOURCE
#include <errno.h>
#include <nl_types.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "host.h"
#include "locale_impl.h"
#include "pthread_impl.h"
#include "stdio_impl.h"

_Static_assert(sizeof(struct pthread) <= 256, "threads.cpp has that much room for it");

unsigned __default_stacksize = DEFAULT_STACK_MAX;
unsigned __default_guardsize = DEFAULT_GUARD_SIZE;

void ds_jit_prepare_musl_thread(struct pthread* thread) {
  static int threads;
  thread->self = thread;
  thread->tid = __atomic_add_fetch(&threads, 1, __ATOMIC_RELAXED);
  thread->locale = &libc.global_locale;
  thread->robust_list.head = (volatile void*)&thread->robust_list.head;
}

// pthread_attr_init guards the defaults with these, and nothing here changes them.
void __acquire_ptc(void) {}
void __release_ptc(void) {}

struct SystemCall {
  long long number, arguments[6], result;
};

static void make_call(void* erased) {
  struct SystemCall* call = erased;
  call->result = ds_jit_linux_call(call->number, call->arguments);
}

static _Bool waits_for_a_thread(const struct SystemCall* call) {
  switch (call->number) {
    case SYS_futex:
      return (call->arguments[1] & ~FUTEX_PRIVATE) == FUTEX_WAIT;
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_sched_yield:
      return ds_jit_has_own_threads();
    default:
      return 0;
  }
}

long ds_jit_system_call(long number, long a, long b, long c, long d, long e, long f) {
  struct SystemCall call = {number, {a, b, c, d, e, f}};
  if (waits_for_a_thread(&call)) {
    ds_jit_while_waiting(make_call, &call);
  } else {
    make_call(&call);
  }
  return call.result;
}

long(syscall)(long number, ...) {
  long words[6];
  va_list given;
  va_start(given, number);
  for (int index = 0; index < 6; ++index) words[index] = va_arg(given, long);
  va_end(given);
  return syscall(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

long sysconf(int name) {
  struct sysinfo memory;
  switch (name) {
    case _SC_NPROCESSORS_CONF:
    case _SC_NPROCESSORS_ONLN:
      return ds_jit_processor_count();
    case _SC_PAGESIZE:
      return PAGESIZE;
    case _SC_CLK_TCK:
      return 100;
    case _SC_PHYS_PAGES:
    case _SC_AVPHYS_PAGES:
      if (syscall(SYS_sysinfo, &memory) != 0) return -1;
      return (long)((name == _SC_PHYS_PAGES ? memory.totalram : memory.freeram) * memory.mem_unit /
                    PAGESIZE);
    default:
      return __syscall_ret(-EINVAL);
  }
}

// The process has another stdout, with a buffer of its own, so nothing may wait in this one. As in
// Python's process, text is UTF-8.
__attribute__((constructor(99))) static void prepare_library(void) {
  (void)setvbuf(stdout, NULL, _IONBF, 0);
  stdin->lock = stdout->lock = stderr->lock = 0;
  libc.threaded = 1;
  libc.need_locks = 1;
  libc.global_locale = *UTF8_LOCALE;
}

// There is only the C locale, with or without UTF-8. It has no message catalogues.
static locale_t find_locale(int parts, const char* name) {
  if (strcmp(name, "C") == 0 || strcmp(name, "POSIX") == 0) return C_LOCALE;
  const char* const encoding = strchr(name, '.');
  const _Bool is_utf8 = encoding != NULL &&
                        (strcasecmp(encoding, ".UTF-8") == 0 || strcasecmp(encoding, ".utf8") == 0);
  const _Bool is_plain = strncmp(name, "C.", 2) == 0 || parts == LC_CTYPE_MASK;
  return *name == '\0' || (is_utf8 && is_plain) ? UTF8_LOCALE : NULL;
}

locale_t newlocale(int parts, const char* name, locale_t base) {
  const locale_t found = find_locale(parts, name);
  if (found == NULL) errno = ENOENT;
  if (found == NULL || (parts & LC_CTYPE_MASK) != 0) return found;
  return base == NULL ? C_LOCALE : base;
}

void freelocale(locale_t locale) {}

char* setlocale(int part, const char* name) {
  const _Bool is_about_text = part == LC_ALL || part == LC_CTYPE;
  if (name != NULL) {
    const locale_t found = find_locale(part == LC_ALL ? LC_ALL_MASK : 1 << part, name);
    if (found == NULL) return NULL;
    if (is_about_text) libc.global_locale = *found;
  }
  return is_about_text && libc.global_locale.cat[LC_CTYPE] != NULL ? "C.UTF-8" : "C";
}

nl_catd catopen(const char* name, int flags) { return (nl_catd)-1; }
char* catgets(nl_catd catalogue, int set, int message, const char* text) { return (char*)text; }
int catclose(nl_catd catalogue) { return -1; }

int setenv(const char* name, const char* value, int replaces) {
  if (!replaces && getenv(name) != NULL) return 0;
  return ds_jit_change_variable(name, value) ? 0 : (int)__syscall_ret(-EINVAL);
}

int unsetenv(const char* name) { return setenv(name, NULL, 1); }

int putenv(char* assignment) {
  const char* const sign = strchr(assignment, '=');
  if (sign == NULL) return unsetenv(assignment);
  char* const name = strndup(assignment, sign - assignment);
  const int result = name == NULL ? -1 : setenv(name, sign + 1, 1);
  free(name);
  return result;
}
