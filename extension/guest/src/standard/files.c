// The functions for files and processes that zig's copy of musl leaves out, and those of musl's
// that would refuse a path with a drive's letter.

#define _GNU_SOURCE
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "host.h"
#include "syscall.h"

// clang-format off
int access(const char* path, int mode) { return (int)syscall(SYS_access, path, mode); }
int chdir(const char* path) { return (int)syscall(SYS_chdir, path); }
int close(int file) { return (int)syscall(SYS_close, file); }
int dup(int file) { return (int)syscall(SYS_dup, file); }
int dup2(int file, int onto) { return (int)syscall(SYS_dup2, file, onto); }
int __dup3(int file, int onto, int flags) { return dup2(file, onto); }  // For freopen.
int flock(int file, int operation) { return (int)syscall(SYS_flock, file, operation); }
int link(const char* from, const char* to) { return (int)syscall(SYS_link, from, to); }
int pipe(int ends[2]) { return (int)syscall(SYS_pipe, ends); }
int rmdir(const char* path) { return (int)syscall(SYS_rmdir, path); }
int symlink(const char* from, const char* to) { return (int)syscall(SYS_symlink, from, to); }
int unlink(const char* path) { return (int)syscall(SYS_unlink, path); }
int unlinkat(int in, const char* path, int flags) { return (int)syscall(SYS_unlinkat, in, path, flags); }
int madvise(void* start, size_t bytes, int advice) { return (int)syscall(SYS_madvise, start, bytes, advice); }
int mlock(const void* start, size_t bytes) { return (int)syscall(SYS_mlock, start, bytes); }
int munlock(const void* start, size_t bytes) { return (int)syscall(SYS_munlock, start, bytes); }
int mprotect(void* start, size_t bytes, int how) { return (int)syscall(SYS_mprotect, start, bytes, how); }
pid_t getpid(void) { return (pid_t)__syscall(SYS_getpid); }
int get_nprocs(void) { return ds_jit_processor_count(); }
// clang-format on

int posix_fadvise(int file, off_t start, off_t bytes, int advice) {
  return (int)-__syscall(SYS_fadvise64, file, start, bytes, advice);
}

long pathconf(const char* path, int name) {
  if (name == _PC_NAME_MAX) return NAME_MAX;
  return name == _PC_PATH_MAX ? PATH_MAX : __syscall_ret(-EINVAL);
}

char* getcwd(char* result, size_t room) {
  char own[PATH_MAX];
  if (result == NULL) return getcwd(own, sizeof(own)) == NULL ? NULL : strdup(own);
  return syscall(SYS_getcwd, result, room) < 0 ? NULL : result;
}

char* realpath(const char* restrict path, char* restrict result) {
  char own[PATH_MAX];
  if (result == NULL) return realpath(path, own) == NULL ? NULL : strdup(own);
  return __syscall_ret(ds_jit_resolve_path(path, result)) < 0 ? NULL : result;
}
