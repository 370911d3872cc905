// Fills the gaps of Wine 8 that stop zig's cache. It gets into zig.exe as version.dll, which a
// build never calls, and changes that program's imports.

#include <windows.h>
#include <winternl.h>

typedef NTSTATUS Lock(HANDLE, HANDLE, void*, void*, void*, void*, void*, void*, BOOLEAN, BOOLEAN);
typedef NTSTATUS Unlock(HANDLE, void*, void*, void*, void*);
typedef NTSTATUS SetInformation(HANDLE, void*, void*, ULONG, int);

static Lock* wines_lock;
static Unlock* wines_unlock;
static SetInformation* wines_set_information;

// Wine refuses a status block, and has another code for a lock that someone else holds.
static NTSTATUS lock(HANDLE file, HANDLE event, void* callback, void* context, void* status,
                     void* offset, void* length, void* key, BOOLEAN at_once, BOOLEAN exclusive) {
  (void)status;
  const NTSTATUS lock_conflict = (NTSTATUS)0xC0000054;
  const NTSTATUS lock_not_granted = (NTSTATUS)0xC0000055;
  const NTSTATUS result =
      wines_lock(file, event, callback, context, NULL, offset, length, key, at_once, exclusive);
  return result == lock_conflict ? lock_not_granted : result;
}

// Wine refuses a key too.
static NTSTATUS unlock(HANDLE file, void* status, void* offset, void* length, void* key) {
  (void)status, (void)key;
  return wines_unlock(file, NULL, offset, length, NULL);
}

// zig turns to the older ways of deleting and renaming only if it gets Windows's answer.
static NTSTATUS set_information(HANDLE file, void* status, void* data, ULONG bytes, int kind) {
  const int disposition_ex = 64;
  const int rename_ex = 65;
  if (kind == disposition_ex || kind == rename_ex) return (NTSTATUS)STATUS_INVALID_PARAMETER;
  return wines_set_information(file, status, data, bytes, kind);
}

// Wine looks for a relative path in the wrong folder, unless the file is opened.
static NTSTATUS query_attributes(OBJECT_ATTRIBUTES* name, FILE_BASIC_INFORMATION* result) {
  HANDLE file = NULL;
  IO_STATUS_BLOCK block;
  NTSTATUS status =
      NtOpenFile(&file, FILE_READ_ATTRIBUTES, name, &block, FILE_SHARE_VALID_FLAGS, 0);
  if (status != 0) return status;
  status = NtQueryInformationFile(file, &block, result, sizeof(*result), FileBasicInformation);
  NtClose(file);
  return status;
}

// Returns the function that it replaces.
static void* replace(const char* name, void* replacement) {
  void* original = (void*)GetProcAddress(GetModuleHandleA("ntdll"), name);
  char* program = (char*)GetModuleHandleA(NULL);
  const IMAGE_NT_HEADERS* headers = (void*)(program + ((IMAGE_DOS_HEADER*)program)->e_lfanew);
  const IMAGE_DATA_DIRECTORY table =
      headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_IAT];
  void** slots = (void**)(program + table.VirtualAddress);
  DWORD protection = 0;
  VirtualProtect((void*)slots, table.Size, PAGE_READWRITE, &protection);
  for (size_t index = 0; index < table.Size / sizeof(void*); ++index) {
    if (slots[index] == original) slots[index] = replacement;
  }
  return original;
}

__attribute__((constructor)) static void fill_gaps(void) {
  wines_lock = (Lock*)replace("NtLockFile", (void*)lock);
  replace("NtQueryAttributesFile", (void*)query_attributes);
  wines_unlock = (Unlock*)replace("NtUnlockFile", (void*)unlock);
  wines_set_information = (SetInformation*)replace("NtSetInformationFile", (void*)set_information);
}
