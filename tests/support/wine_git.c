// A git.exe for Wine, which runs Linux's git with the defaults of Git for Windows.

#include <fcntl.h>
#include <io.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

typedef LONG Spawn(char* const* arguments, int waits);
typedef char* UnixName(const wchar_t* path);

// Wine's pipes are not Linux's, so the output goes through files.
static char script[] =
    "cd \"$1\" && exec >\"$2\" 2>\"$3\" && shift 3 && "
    "exec git -c core.autocrlf=true -c core.symlinks=false \"$@\"";

static void* find(const char* library, const char* name) {
  return (void*)GetProcAddress(GetModuleHandleA(library), name);
}

static char* unix_name(const wchar_t* path) {
  return ((UnixName*)find("kernel32", "wine_get_unix_file_name"))(path);
}

static char* for_linux(const wchar_t* argument) {
  const wchar_t drive[] = L"file:///Z:";
  const size_t drive_length = wcslen(drive);
  if (argument[0] != 0 && argument[1] == ':') return unix_name(argument);

  const size_t bytes = 3 * wcslen(argument) + 1;
  char* result = calloc(bytes, 1);
  if (_wcsnicmp(argument, drive, drive_length) == 0) {
    strcpy(result, "file://");
    argument += drive_length;
  }
  const size_t used = strlen(result);
  WideCharToMultiByte(CP_UTF8, 0, argument, -1, result + used, (int)(bytes - used), NULL, NULL);
  return result;
}

static void pass_on(const wchar_t* path, FILE* stream) {
  _setmode(_fileno(stream), _O_BINARY);
  FILE* file = _wfopen(path, L"rb");
  for (int byte = fgetc(file); byte != EOF; byte = fgetc(file)) fputc(byte, stream);
  fclose(file);
  DeleteFileW(path);
}

int wmain(int count, wchar_t** words) {
  wchar_t folder[MAX_PATH];
  wchar_t output[MAX_PATH];
  wchar_t errors[MAX_PATH];
  GetTempPathW(MAX_PATH, folder);
  GetTempFileNameW(folder, L"git", 0, output);
  GetTempFileNameW(folder, L"git", 0, errors);

  char* shell[] = {"/bin/sh",        "-c", script, "git", unix_name(L"."), unix_name(output),
                   unix_name(errors)};
  char** command = calloc(ARRAYSIZE(shell) + count, sizeof(char*));
  memcpy(command, shell, sizeof(shell));
  for (int index = 1; index < count; ++index) {
    command[ARRAYSIZE(shell) + index - 1] = for_linux(words[index]);
  }
  const LONG status = ((Spawn*)find("ntdll", "__wine_unix_spawnvp"))(command, TRUE);
  pass_on(output, stdout);
  pass_on(errors, stderr);
  return status;
}
