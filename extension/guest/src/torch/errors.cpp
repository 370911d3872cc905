// c10's exceptions, warnings and log.

#include <c10/util/Logging.h>
#include <c10/util/TypeCast.h>

#include <iostream>

#include "python_side.h"

int FLAGS_caffe2_log_level = c10::GLOG_WARNING;
bool FLAGS_caffe2_use_fatal_for_enforce = false;

namespace c10 {

Error::Error(std::string message, Backtrace backtrace, const void* caller)
    : msg_(std::move(message)), backtrace_(std::move(backtrace)), caller_(caller) {
  refresh_what();
}

Error::Error(SourceLocation /*place*/, std::string message) : Error(std::move(message)) {}

Error::Error(const char* file, uint32_t line, const char* condition, const std::string& message,
             Backtrace backtrace, const void* caller)
    : Error(str("[enforce fail at ", file, ":", line, "] ", condition, ". ", message),
            std::move(backtrace), caller) {}

const char* Error::what() const noexcept { return what_without_backtrace_.c_str(); }
const Backtrace& Error::backtrace() const { return backtrace_; }

void Error::add_context(std::string message) {
  context_.push_back(std::move(message));
  refresh_what();
}

void Error::refresh_what() {
  what_without_backtrace_ = msg_;
  for (const std::string& each : context_) {
    what_without_backtrace_ += context_.size() == 1 ? " (" + each + ")" : "\n  " + each;
  }
}

// Each has the Python class of its name.
// clang-format off
#define DS_JIT_DETAIL_ERRORS(apply)                                                    \
  apply(IndexError) apply(ValueError) apply(TypeError) apply(NotImplementedError)      \
  apply(BufferError) apply(LinAlgError) apply(OutOfMemoryError) apply(SyntaxError)
// clang-format on

#define DS_JIT_DETAIL_CONSTRUCTOR(Name) \
  Name::Name(SourceLocation place, std::string message) : Error(place, std::move(message)) {}
DS_JIT_DETAIL_ERRORS(DS_JIT_DETAIL_CONSTRUCTOR)
DS_JIT_DETAIL_CONSTRUCTOR(ErrorAlwaysShowCppStacktrace)
#undef DS_JIT_DETAIL_CONSTRUCTOR

namespace detail {

void torchCheckFail(const char* /*function*/, const char* /*file*/, uint32_t /*line*/,
                    const std::string& message) {
  throw Error(message);
}
void torchCheckFail(const char* /*function*/, const char* /*file*/, uint32_t /*line*/,
                    const char* message) {
  throw Error(message);
}
void torchInternalAssertFail(const char* /*function*/, const char* /*file*/, uint32_t /*line*/,
                             const char* condition, const std::string& message) {
  throw Error(condition + message);
}
void torchInternalAssertFail(const char* /*function*/, const char* /*file*/, uint32_t /*line*/,
                             const char* condition, const char* message) {
  throw Error(str(condition, message));
}

}  // namespace detail

void ThrowEnforceNotMet(const char* file, int line, const char* condition,
                        const std::string& message, const void* caller) {
  throw Error(file, line, condition, message, nullptr, caller);
}
void ThrowEnforceNotMet(const char* file, int line, const char* condition, const char* message,
                        const void* caller) {
  throw Error(file, line, condition, message, nullptr, caller);
}

Warning::Warning(warning_variant_t type, const SourceLocation& place, std::string message,
                 bool verbatim)
    : type_(type), source_location_(place), msg_(std::move(message)), verbatim_(verbatim) {}
Warning::Warning(warning_variant_t type, SourceLocation place, const char* message, bool verbatim)
    : Warning(type, place, std::string(message), verbatim) {}
Warning::Warning(warning_variant_t type, SourceLocation place,
                 detail::CompileTimeEmptyString /*message*/, bool verbatim)
    : Warning(type, place, std::string(), verbatim) {}

Warning::warning_variant_t Warning::type() const { return type_; }
const SourceLocation& Warning::source_location() const { return source_location_; }
const std::string& Warning::msg() const { return msg_; }
bool Warning::verbatim() const { return verbatim_; }

void warn(const Warning& warning) {
  const bool is_deprecation = std::holds_alternative<DeprecationWarning>(warning.type());
  ds_jit::extension::ask("warn", warning.msg(), is_deprecation);
}

// TORCH_WARN_ONCE asks this each time that it is reached, which must not need the GIL.
bool WarningUtils::get_warnAlways() noexcept { return false; }

MessageLogger::MessageLogger(SourceLocation place, int severity, bool exit_on_fatal)
    : severity_(severity), exit_on_fatal_(exit_on_fatal), source_location_(place) {}

std::stringstream& MessageLogger::stream() { return stream_; }

// As with a failed assert, a fatal message raises where torch's build would end the process.
MessageLogger::~MessageLogger() noexcept(false) {
  if (severity_ == GLOG_FATAL && std::uncaught_exceptions() == 0) throw Error(stream_.str());
  if (severity_ < FLAGS_caffe2_log_level) return;
  const char level = CAFFE2_SEVERITY_PREFIX[std::min(GLOG_FATAL - severity_, 4)];
  std::cerr << str('[', level, ' ', source_location_.file, ':', source_location_.line, "] ",
                   stream_.str(), '\n');
}

}  // namespace c10

namespace ds_jit::extension {
namespace {

// What torch raised, on its way through the extension. It arrives unchanged.
struct Passing {
  Held exception;
};

template <class Error>
struct PassingAs : Error, Passing {
  PassingAs(std::string message, Held raised)
      : Error(std::move(message)), Passing{std::move(raised)} {}
};

}  // namespace

void throw_torch_error(PyObject* exception) {
  const py::gil_scoped_acquire gil;
  const auto raised = py::reinterpret_steal<py::object>(exception);
  const std::string message = py::str(raised);
#define DS_JIT_DETAIL_THROW(Name)                                  \
  if (py::isinstance(raised, python_side("error_class")(#Name))) { \
    throw PassingAs<c10::Name>(message, Held(exception));          \
  }
  DS_JIT_DETAIL_ERRORS(DS_JIT_DETAIL_THROW)
#undef DS_JIT_DETAIL_THROW
  throw PassingAs<c10::Error>(message, Held(exception));
}

void translate_torch_exception(std::exception_ptr error) {
  const auto raise = [](const char* name, const c10::Error& thrown) {
    py::set_error(python_side("error_class")(name), thrown.what());
  };
#define DS_JIT_DETAIL_CATCH(Name)   \
  catch (const c10::Name& thrown) { \
    raise(#Name, thrown);           \
  }
  try {
    std::rethrow_exception(std::move(error));
  } catch (const Passing& passing) {
    const py::handle exception = passing.exception.get();
    py::set_error(exception.get_type(), exception);
  }
  DS_JIT_DETAIL_ERRORS(DS_JIT_DETAIL_CATCH)
  catch (const c10::Error& thrown) {
    raise("RuntimeError", thrown);
  }
#undef DS_JIT_DETAIL_CATCH
}

}  // namespace ds_jit::extension
