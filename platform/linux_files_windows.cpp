#include "platform/linux_files_windows.h"

#include <fcntl.h>
#include <io.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <utility>
#include <vector>

#include "platform/files.h"

namespace ds_jit::platform::as_linux {

struct Status {
  std::uint64_t device, inode, links;
  std::uint32_t mode, user, group, padding;
  std::int64_t special_device, bytes, block_bytes, blocks;
  Time read, written, changed;
  std::array<std::int64_t, 3> unused;
};

namespace {

constexpr std::int64_t kTicksPerSecond = 10'000'000;
constexpr std::int64_t kTicksBefore1970 = 11'644'473'600 * kTicksPerSecond;
constexpr size_t kLargestTransfer = 1 << 30;
constexpr int kOwnerWrites = 0200;

// The upper bits of a mode, which are also a directory entry's type.
enum FileType : std::uint8_t { kPipe = 1, kDevice = 2, kDirectory = 4, kFile = 8, kLink = 10 };

Failure failure_of(DWORD error) {
  switch (error) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
    case ERROR_INVALID_NAME:
    case ERROR_INVALID_DRIVE:
    case ERROR_BAD_NETPATH:
    case ERROR_BAD_PATHNAME:
    case ERROR_DELETE_PENDING:
      return Failure::kNoSuchFile;
    case ERROR_ACCESS_DENIED:
    case ERROR_SHARING_VIOLATION:
    case ERROR_LOCK_VIOLATION:
    case ERROR_WRITE_PROTECT:
      return Failure::kDenied;
    case ERROR_FILE_EXISTS:
    case ERROR_ALREADY_EXISTS:
      return Failure::kExists;
    case ERROR_NOT_ENOUGH_MEMORY:
    case ERROR_COMMITMENT_LIMIT:
      return Failure::kNoMemory;
    case ERROR_DISK_FULL:
      return Failure::kNoSpace;
    case ERROR_DIR_NOT_EMPTY:
      return Failure::kNotEmpty;
    case ERROR_DIRECTORY:
      return Failure::kNotADirectory;
    case ERROR_NOT_SAME_DEVICE:
      return Failure::kOtherDevice;
    case ERROR_FILENAME_EXCED_RANGE:
      return Failure::kNameTooLong;
    case ERROR_INVALID_PARAMETER:
      return Failure::kInvalid;
    case ERROR_TIMEOUT:
      return Failure::kTimedOut;
    default:
      return Failure::kInputOutput;
  }
}

// The C runtime's numbers are Linux's, up to ERANGE.
template <class Number>
Number from_runtime(Number result) {
  if (result < 0) throw errno <= ERANGE ? static_cast<Failure>(errno) : Failure::kInputOutput;
  return result;
}

std::wstring final_path_of(HANDLE file) {
  std::wstring path(::GetFinalPathNameByHandleW(file, nullptr, 0, 0), L'\0');
  path.resize(::GetFinalPathNameByHandleW(file, path.data(), path.size(), 0));
  require(!path.empty());
  return path;
}

std::wstring native(Place place) {
  if (place.path == nullptr) return final_path_of(handle_of(place.directory));
  std::string_view path = place.path;
  if (path.empty()) throw Failure::kNoSuchFile;
  if (path == "/dev/null") return L"NUL";
  // To std::filesystem C:\x is relative, so it may have put the working directory in front.
  const size_t colon = path.rfind(':');
  if (colon != path.npos && colon >= 2 && path[colon - 2] == '/') path.remove_prefix(colon - 1);
  std::filesystem::path whole = widen(path);
  if (path == "/tmp" || path.starts_with("/tmp/")) {
    whole = std::filesystem::temp_directory_path() / (L"." + widen(path.substr(4)));
  } else if (place.directory != Place::kWorkingDirectory && !whole.has_root_path()) {
    return final_path_of(handle_of(place.directory)) + L"\\" + whole.make_preferred().native();
  }
  return reachable(whole).native();
}

// As on Linux, others may use, rename or remove the file meanwhile.
Handle open_handle(const std::wstring& path, DWORD access, DWORD disposition = OPEN_EXISTING,
                   DWORD flags = 0) {
  constexpr DWORD kShared = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
  HANDLE file = ::CreateFileW(path.c_str(), access, kShared, nullptr, disposition,
                              flags | FILE_FLAG_BACKUP_SEMANTICS, nullptr);
  require(file != INVALID_HANDLE_VALUE);
  return Handle(file);
}

FileType type_from(DWORD attributes, DWORD reparse_tag) {
  if ((attributes & FILE_ATTRIBUTE_REPARSE_POINT) != 0 && IsReparseTagNameSurrogate(reparse_tag)) {
    return kLink;
  }
  return (attributes & FILE_ATTRIBUTE_DIRECTORY) != 0 ? kDirectory : kFile;
}

FileType type_of(HANDLE file) {
  const DWORD kind = ::GetFileType(file);
  if (kind != FILE_TYPE_DISK) return kind == FILE_TYPE_PIPE ? kPipe : kDevice;
  FILE_ATTRIBUTE_TAG_INFO info{};
  require(::GetFileInformationByHandleEx(file, FileAttributeTagInfo, &info, sizeof(info)) != 0);
  return type_from(info.FileAttributes, info.ReparseTag);
}

Handle open_unfollowed(const std::wstring& path) {
  return open_handle(path, FILE_READ_ATTRIBUTES, OPEN_EXISTING, FILE_FLAG_OPEN_REPARSE_POINT);
}

bool has_attribute(const std::wstring& path, DWORD attribute) {
  const DWORD attributes = ::GetFileAttributesW(path.c_str());
  return attributes != INVALID_FILE_ATTRIBUTES && (attributes & attribute) != 0;
}

std::int64_t joined(DWORD high, DWORD low) { return (std::int64_t{high} << 32) | low; }

Time time_of(FILETIME time) {
  return Time::from_file_time(joined(time.dwHighDateTime, time.dwLowDateTime));
}

void describe_handle(HANDLE file, Status& status) {
  const FileType type = type_of(file);
  status = {.links = 1, .mode = (std::uint32_t{type} << 12) | 0666, .block_bytes = 4096};
  if (type == kPipe || type == kDevice) return;
  BY_HANDLE_FILE_INFORMATION info{};
  require(::GetFileInformationByHandle(file, &info) != 0);
  if (type == kDirectory) status.mode |= 0111;
  if ((info.dwFileAttributes & FILE_ATTRIBUTE_READONLY) != 0) status.mode &= ~0222U;
  status.device = info.dwVolumeSerialNumber;
  status.inode = joined(info.nFileIndexHigh, info.nFileIndexLow);
  status.links = info.nNumberOfLinks;
  status.bytes = joined(info.nFileSizeHigh, info.nFileSizeLow);
  status.blocks = (status.bytes + 511) / 512;
  status.read = time_of(info.ftLastAccessTime);
  status.written = status.changed = time_of(info.ftLastWriteTime);
}

void resize_handle(HANDLE file, std::int64_t bytes) {
  FILE_END_OF_FILE_INFO end{};
  end.EndOfFile.QuadPart = bytes;
  require(::SetFileInformationByHandle(file, FileEndOfFileInfo, &end, sizeof(end)) != 0);
}

void set_writable(const std::wstring& path, bool is_writable) {
  const DWORD attributes = ::GetFileAttributesW(path.c_str());
  require(attributes != INVALID_FILE_ATTRIBUTES);
  const DWORD wanted =
      is_writable ? attributes & ~FILE_ATTRIBUTE_READONLY : attributes | FILE_ATTRIBUTE_READONLY;
  require(wanted == attributes || ::SetFileAttributesW(path.c_str(), wanted) != 0);
}

// Stops at the first piece that is not done in full.
template <class Transfer>
std::int64_t transfer_pieces(std::span<const Piece> pieces, const Transfer& transfer) {
  std::int64_t total = 0;
  for (const auto& [start, bytes] : pieces) {
    if (bytes == 0) continue;
    const int count = transfer(start, static_cast<unsigned>(std::min(bytes, kLargestTransfer)));
    if (count < 0 && total > 0) break;
    total += from_runtime(count);
    if (std::cmp_less(count, bytes)) break;
  }
  return total;
}

// Writes a struct linux_dirent64, and returns its size.
size_t write_entry(const FILE_ID_BOTH_DIR_INFO& info, char* place) {
  struct [[gnu::packed]] Header {
    std::int64_t inode, position;
    std::uint16_t bytes;
    FileType type;
  };
  const std::string name = narrow({info.FileName, info.FileNameLength / sizeof(wchar_t)});
  const auto bytes = static_cast<std::uint16_t>((sizeof(Header) + name.size() + 8) & ~size_t{7});
  const Header header{info.FileId.QuadPart, 0, bytes, type_from(info.FileAttributes, info.EaSize)};
  std::memcpy(place, &header, sizeof(header));
  std::memcpy(place + sizeof(header), name.c_str(), name.size() + 1);
  return bytes;
}

}  // namespace

Time Time::from_ticks(std::int64_t ticks) {
  return {ticks / kTicksPerSecond, ticks % kTicksPerSecond * 100};
}

Time Time::from_file_time(std::int64_t ticks) { return from_ticks(ticks - kTicksBefore1970); }

void require(bool has_succeeded) {
  if (!has_succeeded) throw failure_of(::GetLastError());
}

std::wstring widen(std::string_view text) {
  std::wstring wide(text.size(), L'\0');
  wide.resize(::MultiByteToWideChar(CP_UTF8, 0, text.data(), static_cast<int>(text.size()),
                                    wide.data(), static_cast<int>(wide.size())));
  return wide;
}

std::string narrow(std::wstring_view text) {
  std::string bytes(3 * text.size(), '\0');
  bytes.resize(::WideCharToMultiByte(CP_UTF8, 0, text.data(), static_cast<int>(text.size()),
                                     bytes.data(), static_cast<int>(bytes.size()), nullptr,
                                     nullptr));
  return bytes;
}

HANDLE handle_of(int descriptor) {
  return reinterpret_cast<HANDLE>(from_runtime(::_get_osfhandle(descriptor)));
}

int open(Place place, int flags, int mode) {
  enum : std::uint32_t {
    kWriteOnly = 01,
    kReadWrite = 02,
    kCreate = 0100,
    kExclusive = 0200,
    kTruncate = 01000,
    kAppend = 02000,
    kOnlyDirectory = 0200000,
    kNoFollow = 0400000,
  };
  const auto has = [&](unsigned flag) { return (flags & flag) != 0; };
  const std::wstring path = native(place);
  const bool writes = has(kWriteOnly | kReadWrite);
  if (writes && has_attribute(path, FILE_ATTRIBUTE_DIRECTORY)) throw Failure::kIsADirectory;
  const DWORD access = (has(kWriteOnly) ? FILE_READ_ATTRIBUTES : GENERIC_READ) |
                       (writes || has(kTruncate) ? GENERIC_WRITE : 0);
  const DWORD creation = has(kExclusive) ? CREATE_NEW : OPEN_ALWAYS;
  const bool is_read_only = has(kCreate) && (mode & kOwnerWrites) == 0;
  Handle file = open_handle(path, access, has(kCreate) ? creation : OPEN_EXISTING,
                            (has(kNoFollow) ? FILE_FLAG_OPEN_REPARSE_POINT : 0) |
                                (is_read_only ? FILE_ATTRIBUTE_READONLY : 0));
  const FileType type = type_of(file.get());
  if (type == kLink) throw Failure::kIsALink;
  if (has(kOnlyDirectory) && type != kDirectory) throw Failure::kNotADirectory;
  if (has(kTruncate) && type == kFile) require(::SetEndOfFile(file.get()) != 0);
  const int descriptor = from_runtime(::_open_osfhandle(
      reinterpret_cast<std::intptr_t>(file.get()), _O_NOINHERIT | (has(kAppend) ? _O_APPEND : 0)));
  std::ignore = file.release();
  return descriptor;
}

void close(int descriptor) { from_runtime(::_close(descriptor)); }

int duplicate(int descriptor, int onto) {
  if (onto < 0) return from_runtime(::_dup(descriptor));
  from_runtime(::_dup2(descriptor, onto));
  return onto;
}

std::int64_t read(int descriptor, std::span<const Piece> pieces) {
  return transfer_pieces(
      pieces, [&](char* start, unsigned bytes) { return ::_read(descriptor, start, bytes); });
}

std::int64_t write(int descriptor, std::span<const Piece> pieces) {
  return transfer_pieces(
      pieces, [&](char* start, unsigned bytes) { return ::_write(descriptor, start, bytes); });
}

std::int64_t seek(int descriptor, std::int64_t offset, int origin) {
  HANDLE file = handle_of(descriptor);
  if (::GetFileType(file) == FILE_TYPE_PIPE) throw Failure::kNotSeekable;
  return from_runtime(::_lseeki64(descriptor, offset, origin));
}

void resize(int descriptor, std::int64_t bytes) { resize_handle(handle_of(descriptor), bytes); }

void resize(Place place, std::int64_t bytes) {
  resize_handle(open_handle(native(place), GENERIC_WRITE).get(), bytes);
}

void describe(int descriptor, Status& status) { describe_handle(handle_of(descriptor), status); }

void describe(Place place, bool follows_link, Status& status) {
  const std::wstring path = native(place);
  const Handle file =
      follows_link ? open_handle(path, FILE_READ_ATTRIBUTES) : open_unfollowed(path);
  describe_handle(file.get(), status);
}

void check_access(Place place, int mode) {
  constexpr int kWritable = 2;
  Status status{};
  describe(place, true, status);
  if ((mode & kWritable) != 0 && (status.mode & kOwnerWrites) == 0) throw Failure::kDenied;
}

void set_mode(Place place, int mode) { set_writable(native(place), (mode & kOwnerWrites) != 0); }

void set_times(Place place, const Time* times) {
  constexpr std::int64_t kNow = (1 << 30) - 1;
  constexpr std::int64_t kKeep = (1 << 30) - 2;
  std::array<FILETIME, 2> converted{};  // Zero keeps a time.
  for (size_t which = 0; which < converted.size(); ++which) {
    if (times == nullptr || times[which].nanoseconds == kNow) {
      ::GetSystemTimeAsFileTime(&converted[which]);
    } else if (const auto [seconds, nanoseconds] = times[which]; nanoseconds != kKeep) {
      const std::int64_t ticks =
          kTicksBefore1970 + (seconds * kTicksPerSecond) + (nanoseconds / 100);
      converted[which] = {static_cast<DWORD>(ticks), static_cast<DWORD>(ticks >> 32)};
    }
  }
  const Handle file = open_handle(native(place), FILE_WRITE_ATTRIBUTES);
  require(::SetFileTime(file.get(), nullptr, &converted.front(), &converted.back()) != 0);
}

std::int64_t list(int directory, std::span<char> entries) {
  // A name is at most half as long again in UTF-8, so whatever Windows gives will fit.
  std::vector<std::uint64_t> found(entries.size() * 2 / 3 / sizeof(std::uint64_t));
  if (::GetFileInformationByHandleEx(handle_of(directory), FileIdBothDirectoryInfo, found.data(),
                                     found.size() * sizeof(std::uint64_t)) == 0) {
    require(::GetLastError() == ERROR_NO_MORE_FILES);
    return 0;
  }
  std::int64_t bytes = 0;
  for (const char* next = reinterpret_cast<const char*>(found.data());;) {
    const auto& info = *reinterpret_cast<const FILE_ID_BOTH_DIR_INFO*>(next);
    bytes += static_cast<std::int64_t>(write_entry(info, entries.data() + bytes));
    if (info.NextEntryOffset == 0) return bytes;
    next += info.NextEntryOffset;
  }
}

void make_directory(Place place) {
  const std::wstring path = native(place);
  if (has_attribute(path, FILE_ATTRIBUTE_DIRECTORY))
    throw Failure::kExists;  // Even a drive's root.
  require(::CreateDirectoryW(path.c_str(), nullptr) != 0);
}

void remove_directory(Place place) { require(::RemoveDirectoryW(native(place).c_str()) != 0); }

void remove_file(Place place) {
  const std::wstring path = native(place);
  if (type_of(open_unfollowed(path).get()) == kDirectory) throw Failure::kIsADirectory;
  if (has_attribute(path, FILE_ATTRIBUTE_DIRECTORY)) return remove_directory(place);  // A link.
  set_writable(path, true);
  require(::DeleteFileW(path.c_str()) != 0);
}

void rename(Place from, Place to) {
  require(::MoveFileExW(native(from).c_str(), native(to).c_str(), MOVEFILE_REPLACE_EXISTING) != 0);
}

void change_directory(Place place) {
  std::vector<char> path(1 << 15);
  copy_real_path(place, path);
  require(::SetCurrentDirectoryW(widen(path.data()).c_str()) != 0);
}

std::int64_t copy_real_path(Place place, std::span<char> result) {
  std::string path = narrow(final_path_of(open_handle(native(place), FILE_READ_ATTRIBUTES).get()));
  std::ranges::replace(path, '\\', '/');
  path = path.starts_with("//?/UNC/") ? "/" + path.substr(7) : path.substr(4);
  if (path.size() >= result.size()) throw Failure::kOutOfRange;
  std::memcpy(result.data(), path.c_str(), path.size() + 1);
  return std::ssize(path) + 1;
}

}  // namespace ds_jit::platform::as_linux
