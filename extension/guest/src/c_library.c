// What musl's sources need underneath them, and the few of its functions that zig leaves out.

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <nl_types.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>

#include "intscan.h"
#include "locale_impl.h"
#include "pthread_impl.h"
#include "shgetc.h"
#include "stdio_impl.h"

// abi.h declares these for C++.
void* ds_jit_thread_block(void);
void ds_jit_write(int descriptor, const char* text, long long bytes);
long long ds_jit_nanoseconds(_Bool steady);
void ds_jit_sleep(long long nanoseconds);

_Static_assert(sizeof(struct pthread) <= 256, "the rest of the thread's block is in threads.cpp");

uintptr_t ds_jit_thread_pointer(void) {
  static int threads;
  struct pthread* thread = ds_jit_thread_block();
  if (thread->self == NULL) {
    thread->self = thread;
    thread->tid = __atomic_add_fetch(&threads, 1, __ATOMIC_RELAXED);
    thread->locale = &libc.global_locale;
    thread->robust_list.head = (volatile void*)&thread->robust_list.head;
  }
  return (uintptr_t)thread;
}

static const long kBillion = 1000000000;

static long write_pieces(int descriptor, const struct iovec* pieces, long count) {
  long bytes = 0;
  for (const struct iovec* piece = pieces; piece != pieces + count; ++piece) {
    if (piece->iov_len > 0) ds_jit_write(descriptor, piece->iov_base, (long long)piece->iov_len);
    bytes += (long)piece->iov_len;
  }
  return bytes;
}

long ds_jit_system_call(long number, long first, long second, long third) {
  switch (number) {
    case SYS_writev:
      return write_pieces((int)first, (const struct iovec*)second, third);
    case SYS_clock_gettime: {
      const long long now = ds_jit_nanoseconds(first != CLOCK_REALTIME);
      *(struct timespec*)second = (struct timespec){now / kBillion, now % kBillion};
      return 0;
    }
    case SYS_nanosleep: {
      const struct timespec* span = (const struct timespec*)first;
      ds_jit_sleep((span->tv_sec * kBillion) + span->tv_nsec);
      return 0;
    }
    case SYS_futex:  // A wait may end early, so its caller looks again.
    case SYS_sched_yield:
      ds_jit_sleep(0);
      return 0;
    default:
      return -ENOSYS;
  }
}

// No exit handler runs, so nothing may wait in a buffer.
__attribute__((constructor(99))) static void prepare_streams(void) {
  (void)setvbuf(stdout, NULL, _IONBF, 0);
  stdout->lock = stderr->lock = 0;
  libc.need_locks = 1;
}

static unsigned long long parse_integer(const char* text, char** end, int base,
                                        unsigned long long limit) {
  FILE input;
  sh_fromstring(&input, text);
  shlim(&input, 0);
  const unsigned long long number = __intscan(&input, base, 1, limit);
  if (end != NULL) *end = (char*)text + shcnt(&input);
  return number;
}

unsigned long long strtoull(const char* text, char** end, int base) {
  return parse_integer(text, end, base, ULLONG_MAX);
}
long long strtoll(const char* text, char** end, int base) {
  return (long long)parse_integer(text, end, base, LLONG_MIN);
}
unsigned long strtoul(const char* text, char** end, int base) { return strtoull(text, end, base); }
long strtol(const char* text, char** end, int base) { return strtoll(text, end, base); }
long long atoll(const char* text) { return strtoll(text, NULL, 10); }
long atol(const char* text) { return strtol(text, NULL, 10); }
int atoi(const char* text) { return (int)strtol(text, NULL, 10); }

// The host's long double may be another type, so these use the x87 unit, which holds this one.
long double frexpl(long double value, int* exponent) {
  *exponent = 0;
  if (value == 0 || !__builtin_isfinite(value)) return value;
  long double fraction, power;
  __asm__("fxtract" : "=t"(fraction), "=u"(power) : "0"(value));
  *exponent = (int)power + 1;
  return fraction / 2;
}

long double fmodl(long double dividend, long double divisor) {
  const unsigned short incomplete = 0x400;
  // NOLINTNEXTLINE(bugprone-infinite-loop): the instructions set the status.
  for (unsigned short status = incomplete; (status & incomplete) != 0;) {
    __asm__("fprem\n fnstsw %1" : "+t"(dividend), "=a"(status) : "u"(divisor));
  }
  return dividend;
}

long double fabsl(long double value) { return __builtin_fabsl(value); }
long double copysignl(long double value, long double sign) {
  return __builtin_copysignl(value, sign);
}

// libc++abi asks only for the thread's number.
long(syscall)(long number, ...) { return __pthread_self()->tid; }

// There are no files but the standard streams, which stay open.
off_t __lseek(int descriptor, off_t offset, int origin) { return __syscall_ret(-ESPIPE); }
int __stdio_close(FILE* stream) { return 0; }
void __stdio_exit_needed(void) {}

// There is only the C locale, which has no message catalogues.
locale_t newlocale(int parts, const char* name, locale_t base) {
  return *name == '\0' || strcmp(name, "C") == 0 || strcmp(name, "POSIX") == 0 ? C_LOCALE : NULL;
}
void freelocale(locale_t locale) {}
char* setlocale(int part, const char* name) {
  return name == NULL || newlocale(part, name, NULL) != NULL ? "C" : NULL;
}
nl_catd catopen(const char* name, int flags) { return (nl_catd)-1; }
char* catgets(nl_catd catalogue, int set, int message, const char* text) { return (char*)text; }
int catclose(nl_catd catalogue) { return -1; }
int strcoll_l(const char* a, const char* b, locale_t locale) { return strcmp(a, b); }
size_t strxfrm_l(char* to, const char* from, size_t room, locale_t locale) {
  const size_t length = strlen(from);
  if (length < room) memcpy(to, from, length + 1);
  return length;
}
int toupper_l(int letter, locale_t locale) { return toupper(letter); }
int tolower_l(int letter, locale_t locale) { return tolower(letter); }
