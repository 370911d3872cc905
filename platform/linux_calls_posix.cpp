#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "platform/linux_calls.h"

namespace ds_jit::platform {

std::int64_t linux_call(std::int64_t number, std::span<const long long, 6> arguments) {
  // The C library reads a clock without entering the kernel.
  const std::int64_t result = number == SYS_clock_gettime
                                  ? ::clock_gettime(static_cast<clockid_t>(arguments[0]),
                                                    reinterpret_cast<timespec*>(arguments[1]))
                                  : ::syscall(number, arguments[0], arguments[1], arguments[2],
                                              arguments[3], arguments[4], arguments[5]);
  return result == -1 ? -errno : result;
}

std::int64_t resolve_path(const char* path, char* result) {
  return ::realpath(path, result) == nullptr ? -errno : 0;
}

const char* find_variable(const char* name) { return std::getenv(name); }

bool change_variable(const char* name, const char* value) {
  return (value == nullptr ? ::unsetenv(name) : ::setenv(name, value, 1)) == 0;
}

bool to_local_time(std::time_t time, std::tm& fields, TimeZone& zone) {
  ::tzset();
  if (::localtime_r(&time, &fields) == nullptr) return false;
  zone = {fields.tm_gmtoff, fields.tm_zone};
  return true;
}

}  // namespace ds_jit::platform
