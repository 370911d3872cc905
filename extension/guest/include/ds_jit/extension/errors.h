// c10's exceptions, and the macros that throw them.
#pragma once

#include <ds_jit/extension/array_ref.h>
#include <ds_jit/extension/options.h>

#include <exception>
#include <iosfwd>
#include <string>
#include <type_traits>

namespace c10 {

class Error : public std::exception {
 public:
  explicit Error(std::string message, const char* python_class = "RuntimeError")
      : message_(std::move(message)), python_class_(python_class) {}

  const char* what() const noexcept override { return message_.c_str(); }
  const char* what_without_backtrace() const noexcept { return what(); }
  const std::string& msg() const { return message_; }
  const char* python_class() const { return python_class_; }

 private:
  std::string message_;
  const char* python_class_;
};

template <const char* PythonClass>
struct ErrorOf : Error {
  explicit ErrorOf(std::string message) : Error(std::move(message), PythonClass) {}
};

#define DS_JIT_DETAIL_ERROR(name)                \
  inline constexpr char k##name##Name[] = #name; \
  using name = ErrorOf<k##name##Name>;
DS_JIT_DETAIL_ERROR(IndexError)
DS_JIT_DETAIL_ERROR(KeyError)
DS_JIT_DETAIL_ERROR(NotImplementedError)
DS_JIT_DETAIL_ERROR(TypeError)
DS_JIT_DETAIL_ERROR(ValueError)

std::ostream& operator<<(std::ostream& stream, ScalarType type);
std::ostream& operator<<(std::ostream& stream, TypeMeta type);
std::ostream& operator<<(std::ostream& stream, DeviceType type);
std::ostream& operator<<(std::ostream& stream, Device device);
std::ostream& operator<<(std::ostream& stream, Layout layout);
std::ostream& operator<<(std::ostream& stream, MemoryFormat format);
std::ostream& operator<<(std::ostream& stream, IntArrayRef numbers);
std::ostream& operator<<(std::ostream& stream, const TensorOptions& options);

}  // namespace c10

namespace ds_jit::extension {

// An std::ostringstream out of sight, since its header would double the time of a compile.
class Message {
 public:
  Message();
  Message(const Message&) = delete;
  Message& operator=(const Message&) = delete;
  ~Message();

  template <class Part>
  void add(const Part& part) {
    using c10::operator<<;
    if constexpr (std::is_convertible_v<Part, std::string_view>) {
      add_text(part);
    } else if constexpr (std::is_same_v<Part, char>) {
      add_text({&part, 1});
    } else if constexpr (std::is_unsigned_v<Part>) {
      add_unsigned(part);
    } else if constexpr (std::is_floating_point_v<Part> || std::is_same_v<Part, c10::Half> ||
                         std::is_same_v<Part, c10::BFloat16>) {
      add_real(part);
    } else if constexpr (std::is_integral_v<Part> ||
                         (std::is_enum_v<Part> && std::is_convertible_v<Part, int>)) {
      add_signed(part);
    } else if constexpr (std::is_pointer_v<Part>) {
      add_address(part);
    } else {
      *stream_ << part;
    }
  }

  std::string text() const;

 private:
  void add_text(std::string_view text);
  void add_signed(long long number);
  void add_unsigned(unsigned long long number);
  void add_real(double number);
  void add_address(const void* address);

  std::ostream* stream_;
};

void warn(const std::string& message);

}  // namespace ds_jit::extension

namespace c10 {

template <class... Parts>
std::string str(const Parts&... parts) {
  ds_jit::extension::Message message;
  (message.add(parts), ...);
  return message.text();
}

namespace detail {
template <class Exception, class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const char* otherwise, const Parts&... parts) {
  throw Exception(sizeof...(parts) == 0 ? otherwise : str(parts...));
}
}  // namespace detail

}  // namespace c10

// An `if` and no more, since some sources leave the semicolon out.
#define TORCH_CHECK_WITH(Exception, condition, ...)                                          \
  if (!(condition)) {                                                                        \
    ::c10::detail::fail<::c10::Exception>("Expected " #condition " to be true, at " __FILE__ \
                                          ":" C10_STRINGIZE(__LINE__),                       \
                                          ##__VA_ARGS__);                                    \
  }
#define TORCH_CHECK(...) TORCH_CHECK_WITH(Error, __VA_ARGS__)
#define TORCH_CHECK_INDEX(...) TORCH_CHECK_WITH(IndexError, __VA_ARGS__)
#define TORCH_CHECK_NOT_IMPLEMENTED(...) TORCH_CHECK_WITH(NotImplementedError, __VA_ARGS__)
#define TORCH_CHECK_TYPE(...) TORCH_CHECK_WITH(TypeError, __VA_ARGS__)
#define TORCH_CHECK_VALUE(...) TORCH_CHECK_WITH(ValueError, __VA_ARGS__)
#define TORCH_CHECK_EQ(a, b) TORCH_CHECK((a) == (b))
#define TORCH_CHECK_NE(a, b) TORCH_CHECK((a) != (b))
#define TORCH_CHECK_LE(a, b) TORCH_CHECK((a) <= (b))
#define TORCH_CHECK_LT(a, b) TORCH_CHECK((a) < (b))
#define TORCH_CHECK_GE(a, b) TORCH_CHECK((a) >= (b))
#define TORCH_CHECK_GT(a, b) TORCH_CHECK((a) > (b))
#define TORCH_INTERNAL_ASSERT(...) TORCH_CHECK(__VA_ARGS__)
#define TORCH_INTERNAL_ASSERT_DEBUG_ONLY(...) TORCH_CHECK(__VA_ARGS__)
#define AT_ASSERT(...)       \
  do {                       \
    TORCH_CHECK(__VA_ARGS__) \
  } while (false)
#define AT_ASSERTM(...) AT_ASSERT(__VA_ARGS__)
#define AT_ERROR(...) ::c10::detail::fail<::c10::Error>("", __VA_ARGS__)
#define C10_THROW_ERROR(Exception, message) throw ::c10::Exception(message)

#define TORCH_WARN(...) ::ds_jit::extension::warn(::c10::str(__VA_ARGS__));
#define TORCH_WARN_ONCE(...)                                                     \
  [[maybe_unused]] static const bool C10_CONCATENATE(ds_jit_warned_, __LINE__) = \
      (::ds_jit::extension::warn(::c10::str(__VA_ARGS__)), true)
#define AT_WARN(...) TORCH_WARN(__VA_ARGS__)
