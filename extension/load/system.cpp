#include "extension/load/system.h"

#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <mutex>
#include <set>
#include <thread>
#include <vector>

#include "platform/linux_calls.h"
#include "platform/openmp.h"
#include "platform/process.h"
#include "platform/threads.h"

namespace ds_jit::extension::system {
namespace {

thread_local void* own_record = nullptr;
thread_local bool has_helped = false;

// A struct tm only points to its zone's name.
const char* kept_for_good(std::string name) {
  static std::mutex mutex;
  static auto& names = *new std::set<std::string>;
  const std::scoped_lock lock(mutex);
  return names.insert(std::move(name)).first->c_str();
}

// Every build of torch for x86-64 has OpenMP, and torch is imported before any extension.
struct TorchsThreads {
  using Setting = int(int);  // A getter ignores the argument, and a setter's result is unused.

  static const TorchsThreads& get() {
    static const TorchsThreads instance;
    return instance;
  }

  [[nodiscard]] Setting* from_torch(const char* gnu_name, const char* microsofts_name) const {
    auto* const found = torch.find<Setting>(gnu_name);
    return found != nullptr ? found : torch.find<Setting>(microsofts_name);
  }

  platform::Library torch = platform::Library::open(platform::library_file_name("torch_cpu"));
  std::optional<platform::OpenMp> openmp = platform::OpenMp::find(torch);

#define DS_JIT_FIND(name) openmp ? openmp->library().find<Setting>(#name) : nullptr,
  std::vector<Setting*> settings{
      from_torch("_ZN2at15get_num_threadsEv", "?get_num_threads@at@@YAHXZ"),
      from_torch("_ZN2at15set_num_threadsEi", "?set_num_threads@at@@YAXH@Z"),
      DS_JIT_DETAIL_OPENMP_SETTINGS(DS_JIT_FIND, DS_JIT_FIND)};
#undef DS_JIT_FIND
};

void run_on_new_threads(int size, const std::function<void(int, int)>& take_part) {
  std::vector<std::jthread> others;
  for (int index = 1; index < size; ++index) others.emplace_back(take_part, index, size);
  take_part(0, size);
}

}  // namespace

void* allocate(Integer bytes) noexcept { return std::malloc(bytes); }

void deallocate(void* memory) noexcept { std::free(memory); }

Integer linux_call(Integer number, const Integer* six_arguments) noexcept {
  return platform::linux_call(number, std::span<const Integer, 6>(six_arguments, 6));
}

Integer resolve_path(const char* path, char* result) noexcept {
  return platform::resolve_path(path, result);
}

bool change_variable(const char* name, const char* value) noexcept {
  return platform::change_variable(name, value);
}

bool to_local_time(Integer seconds, abi::LocalTime* time) noexcept {
  std::tm fields{};
  platform::TimeZone zone;
  if (!platform::to_local_time(seconds, fields, zone)) return false;
  *time = {fields.tm_sec,
           fields.tm_min,
           fields.tm_hour,
           fields.tm_mday,
           fields.tm_mon,
           fields.tm_year,
           fields.tm_wday,
           fields.tm_yday,
           fields.tm_isdst,
           zone.seconds_east,
           kept_for_good(std::move(zone.name))};
  return true;
}

Integer from_local_time(const abi::LocalTime* time) noexcept {
  std::tm fields{.tm_sec = time->second,
                 .tm_min = time->minute,
                 .tm_hour = time->hour,
                 .tm_mday = time->day,
                 .tm_mon = time->month,
                 .tm_year = time->year,
                 .tm_isdst = time->is_summer};
  return std::mktime(&fields);
}

int processor_count() noexcept { return static_cast<int>(std::thread::hardware_concurrency()); }

bool has_backslashes() noexcept { return std::filesystem::path::preferred_separator == '\\'; }

bool start_thread(Integer stack_bytes, abi::Work work, void* context) noexcept {
  return !platform::start_thread(stack_bytes, [=] {
    has_helped = true;
    work(context);
  });
}

void* this_thread() noexcept { return own_record; }

void set_this_thread(void* record, abi::Work at_end) noexcept {
  static std::atomic<abi::Work> end_thread;  // The same for all.
  static const platform::ThreadValue ending([](void* ended) { end_thread.load()(ended); });
  if (at_end != nullptr) end_thread = at_end;
  own_record = record;
  ending.set(at_end == nullptr ? nullptr : record);
}

void run_team(int size, abi::TeamWork work, void* context) noexcept {
  const auto take_part = [&](int index, int count) {
    if (index > 0) has_helped = true;
    work(context, index, count);
  };
  const std::optional<platform::OpenMp>& openmp = TorchsThreads::get().openmp;
  // After a fork, OpenMP would wait for ever for the parent's threads.
  if (!openmp || platform::is_forked()) {
    const int usual = thread_setting(abi::ThreadSetting::kGetTorchsThreads, 0);
    return run_on_new_threads(size > 0 ? size : usual, take_part);
  }
  openmp->run_on_each(size, take_part);
}

int thread_setting(abi::ThreadSetting setting, int value) noexcept {
  const auto function = TorchsThreads::get().settings[static_cast<size_t>(setting)];
  return function == nullptr ? 1 : function(value);
}

bool is_helping() noexcept { return has_helped; }

}  // namespace ds_jit::extension::system
