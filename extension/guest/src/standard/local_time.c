// Local time, which the host knows better: Windows has no files of time zones.

#include <errno.h>
#include <string.h>

#include "../time/time_impl.h"
#include "host.h"

_Static_assert(sizeof(struct LocalTime) == sizeof(struct tm), "it has the layout of musl's");

const char __utc[] = "GMT";  // glibc's name.

const char* __tm_to_tzname(const struct tm* time) {
  return time->__tm_zone == NULL ? "" : time->__tm_zone;
}

void tzset(void) {}  // The host reads TZ at each conversion.

struct tm* __localtime_r(const time_t* restrict seconds, struct tm* restrict time) {
  if (ds_jit_to_local_time(*seconds, (struct LocalTime*)time)) return time;
  errno = EOVERFLOW;
  return NULL;
}
weak_alias(__localtime_r, localtime_r);

time_t mktime(struct tm* time) {
  const time_t seconds = ds_jit_from_local_time((const struct LocalTime*)time);
  return __localtime_r(&seconds, time) == NULL ? -1 : seconds;
}
