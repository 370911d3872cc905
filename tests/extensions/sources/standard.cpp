// Uses of the C and C++ libraries, for test_standard_library.py.

// It calls what old sources call.
// NOLINTBEGIN(bugprone-un*, bugprone-narrowing-*, bugprone-integer-division, *-use-std-print)

#include <bits/stdc++.h>
#include <cxxabi.h>
#include <dirent.h>
#include <fcntl.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using Numbers = std::vector<long>;
using Texts = std::vector<std::string>;

long count_under_a_mutex(int threads, int steps) {
  std::mutex mutex;
  long count = 0;
  std::vector<std::thread> all;
  all.reserve(threads);
  for (int thread = 0; thread < threads; ++thread) {
    all.emplace_back([&] {
      for (int step = 0; step < steps; ++step) {
        const std::scoped_lock lock(mutex);
        ++count;
      }
    });
  }
  for (std::thread& each : all) each.join();
  return count;
}

Texts futures() {
  std::promise<std::string> promise;
  std::future<std::string> promised = promise.get_future();
  const bool has_timed_out = promised.wait_for(5ms) == std::future_status::timeout;
  std::thread([&] { promise.set_value_at_thread_exit("kept"); }).detach();
  Texts results{has_timed_out ? "waited" : "ready", promised.get()};
  try {
    std::async(std::launch::async, [] { throw std::out_of_range("thrown"); }).get();
  } catch (const std::out_of_range& error) {
    results.emplace_back(error.what());
  }
  return results;
}

long take_turns(int turns) {
  std::mutex mutex;
  std::condition_variable changed;
  long turn = 0;
  const auto play = [&](int side) {
    std::unique_lock lock(mutex);
    for (int step = 0; step < turns; ++step) {
      changed.wait(lock, [&] { return turn % 3 == side; });
      ++turn;
      changed.notify_all();
    }
  };
  std::thread first(play, 1);
  std::thread second(play, 2);
  play(0);
  first.join();
  second.join();
  return turn;
}

std::atomic<long> destroyed_total;

struct Counted {
  ~Counted() { destroyed_total += value; }
  long value = 1;
};

thread_local Counted counted;

long add_to_this_threads(long amount) { return counted.value += amount; }

Numbers pthreads() {
  static pthread_key_t key;
  pthread_key_create(&key, [](void* value) { destroyed_total += *static_cast<long*>(value); });
  const auto run = [](void* argument) -> void* {
    const Counted on_the_stack{100};
    volatile char deep[4 << 20];
    deep[0] = 1;
    add_to_this_threads(9);
    pthread_setspecific(key, argument);
    pthread_exit(argument);
  };
  const long before = destroyed_total;
  long value = 1000;
  void* result = nullptr;
  pthread_t thread{};
  pthread_create(&thread, nullptr, run, &value);
  pthread_join(thread, &result);
  return {destroyed_total - before, *static_cast<long*>(result),
          pthread_getspecific(key) == nullptr ? 0 : 1};
}

Texts stdio_files(const std::string& path) {
  FILE* file = std::fopen(path.c_str(), "w");
  std::fprintf(file, "%d %.2f\n", 7, 2.5);
  std::fclose(file);
  file = std::fopen(path.c_str(), "a+");
  std::fputs("second line\n", file);
  const long size = std::ftell(file);
  std::rewind(file);
  int whole = 0;
  double real = 0;
  char line[32];
  const int fields = std::fscanf(file, "%d %lf ", &whole, &real);
  Texts results{std::to_string(size), std::to_string(fields * whole * real),
                std::fgets(line, sizeof(line), file)};
  std::fclose(file);
  if (std::fopen((path + ".missing").c_str(), "r") == nullptr)
    results.emplace_back(strerror(errno));
  file = std::tmpfile();
  std::fputs("scratch", file);
  std::fseek(file, 2, SEEK_SET);
  results.emplace_back(std::fgets(line, sizeof(line), file));
  std::fclose(file);
  return results;
}

Texts posix_files(const std::string& folder, const std::string& name) {
  const int file = open((folder + "/" + name).c_str(), O_RDWR);
  struct stat status{};
  fstat(file, &status);
  char part[4] = {};
  if (pread(file, part, 3, 70'000) != 3 || pwrite(file, "!", 1, 0) != 1) return {};
  const size_t offset = 69'632;
  const size_t bytes = status.st_size - offset;
  auto* mapped = static_cast<char*>(mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE, file, offset));
  close(file);
  Texts results{std::to_string(status.st_size), part, {mapped + 368, 3}};
  munmap(mapped, bytes);
  if (close(file) != 0) results.emplace_back(strerror(errno));
  DIR* directory = opendir(folder.c_str());
  while (const dirent* entry = readdir(directory)) {
    if (entry->d_name[0] != '.') results.emplace_back(entry->d_name);
  }
  closedir(directory);
  return results;
}

Texts filesystem(const std::string& folder) {
  const fs::path root = folder;
  fs::create_directories(root / "a/b");
  for (int index = 0; index < 100; ++index) {
    std::ofstream(root / "a/b" / (std::to_string(index) + "ü.txt")) << index << " words\n";
  }
  fs::copy_file(root / "a/b/42ü.txt", root / "copy");
  fs::rename(root / "copy", root / "moved");
  fs::resize_file(root / "moved", 7);
  std::string line;
  std::getline(std::ifstream(fs::absolute(root / "moved")), line);
  const auto count = std::distance(fs::recursive_directory_iterator(root), {});
  Texts results{line, std::to_string(count), root.filename(), fs::canonical(root / "a/b/..")};
  results.push_back(std::to_string(fs::remove_all(root / "a")));
  try {
    std::ignore = fs::file_size(root / "a");
  } catch (const fs::filesystem_error& error) {
    results.push_back(error.code().message());
  }
  return results;
}

std::tuple<std::string, long, std::string> local_time(std::time_t seconds) {
  std::tm fields = *std::localtime(&seconds);
  std::ostringstream text;
  text << std::put_time(&fields, "%Y-%m-%d %H:%M:%S %a %z");
  fields.tm_mday += 40;
  fields.tm_isdst = -1;
  const std::time_t later = std::mktime(&fields);
  return {text.str(), later, std::asctime(std::gmtime(&seconds))};
}

Texts wide_text(const std::string& text) {
  std::wstring_convert<std::codecvt_utf8<wchar_t>> converter;
  std::wstring wide = converter.from_bytes(text);
  std::reverse(wide.begin(), wide.end());
  std::wostringstream stream;
  stream << wide << std::setw(4) << std::stoi(L"12") << std::to_wstring(3);
  wchar_t printed[16];
  std::swprintf(printed, std::size(printed), L"%ls%03d", L"é", 7);
  return {converter.to_bytes(stream.str()), converter.to_bytes(printed)};
}

Texts text_functions() {
  char list[] = ",One,,two";
  Texts results;
  for (char* each = std::strtok(list, ","); each != nullptr; each = std::strtok(nullptr, ",")) {
    results.push_back(each + std::to_string(strcasecmp(each, "ONE") == 0));
  }
  results.push_back(std::regex_replace("x=12, y=345", std::regex(R"((\w)=(\d+))"), "$2:$1"));
  char digits[32];
  results.emplace_back(digits, std::to_chars(digits, std::end(digits), 0.1 + 0.2).ptr);
  std::ostringstream stream;
  stream << std::setprecision(20) << 1.0L / 3 << std::quoted(" \"");
  results.push_back(stream.str());
  char* name = abi::__cxa_demangle(typeid(std::pair<int, float>).name(), nullptr, nullptr, nullptr);
  results.emplace_back(std::strchr(name, '<'));
  std::free(name);
  return results;
}

std::vector<double> wide_arithmetic(double x) {
  const long double wide = x;
  const std::complex<double> z(x, 2);
  const auto quotient = std::complex<float>(z) / std::complex<float>(1, x);
  const std::complex<long double> square =
      std::complex<long double>(z) * std::complex<long double>(z);
  const auto huge = static_cast<__int128>(wide * 1e30L);
  return {static_cast<double>((std::sqrt(wide) - std::sqrt(x)) * 1e17L),
          static_cast<double>(std::sin(wide) + std::pow(wide, 1.5L) + std::round(std::exp(wide))),
          std::exp(z * z).real(),
          quotient.imag(),
          static_cast<double>(square.real()),
          static_cast<double>(static_cast<long double>(huge / 7))};
}

Numbers random_numbers(unsigned seed) {
  std::srand(seed);
  srand48(seed);
  return {std::rand(),  std::rand(), random(),
          lrand48(),    mrand48(),   static_cast<long>(drand48() * 1e9),
          rand_r(&seed)};
}

Numbers sorted_by_tens(Numbers numbers) {
  std::qsort(numbers.data(), numbers.size(), sizeof(long), [](const void* a, const void* b) {
    return static_cast<int>((*static_cast<const long*>(a) / 10) -
                            (*static_cast<const long*>(b) / 10));
  });
  return numbers;
}

// Its thread and its file are left to the end of the process.
void write_at_exit(const std::string& path) {
  static FILE* const file = std::fopen(path.c_str(), "w");
  struct Last {
    ~Last() { std::fputs(word, file); }
    const char* word;
  };
  static const Last first{"static"};
  std::atexit([] { std::fputs("atexit ", file); });
  thread_local const Last local{"thread_local "};
  static struct Worker {
    ~Worker() {
      stop.set_value();
      thread.join();
    }
    std::promise<void> stop;
    std::thread thread{[this] { stop.get_future().wait(), std::fputs("joined ", file); }};
  } worker;
}

}  // namespace

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("count_under_a_mutex", count_under_a_mutex);
  m.def("futures", futures);
  m.def("take_turns", take_turns);
  m.def("add_to_this_threads", add_to_this_threads);
  m.def("destroyed_total", [] { return destroyed_total.load(); });
  m.def("pthreads", pthreads);
  m.def("processors", [] { return std::thread::hardware_concurrency(); });
  m.def("stdio_files", stdio_files);
  m.def("posix_files", posix_files);
  m.def("filesystem", filesystem);
  m.def("local_time", local_time);
  m.def("wide_text", wide_text);
  m.def("text_functions", text_functions);
  m.def("wide_arithmetic", wide_arithmetic);
  m.def("random_numbers", random_numbers);
  m.def("sorted_by_tens", sorted_by_tens);
  m.def("variable", [](const std::string& name) { return std::string(std::getenv(name.c_str())); });
  m.def("write_at_exit", write_at_exit);
}
// NOLINTEND(bugprone-un*, bugprone-narrowing-*, bugprone-integer-division, *-use-std-print)
