// Converts durations to timedeltas, and the system clock's times to local datetimes.
#pragma once

#include <pybind11/pybind11.h>

#include <chrono>

namespace pybind11::detail {

template <class Count, class Period>
class type_caster<std::chrono::duration<Count, Period>> {
  using Duration = std::chrono::duration<Count, Period>;

 public:
  PYBIND11_TYPE_CASTER(Duration, "datetime.timedelta");

  bool load(handle source, bool /*convert*/) {
    using namespace std::chrono;
    if (PyFloat_Check(source.ptr())) {
      value = duration_cast<Duration>(duration<double>(source.cast<double>()));
      return true;
    }
    const object count = helper("microseconds_in")(source);
    return !count.is_none() &&
           (value = duration_cast<Duration>(microseconds(count.cast<int64_t>())), true);
  }

  static handle cast(Duration span, return_value_policy /*policy*/, handle /*parent*/) {
    const auto count = std::chrono::duration_cast<std::chrono::microseconds>(span).count();
    return module_::import("datetime").attr("timedelta")(0, 0, count).release();
  }
};

// The time of any other clock is a timedelta from its start.
template <class Clock, class Duration>
class type_caster<std::chrono::time_point<Clock, Duration>> {
  using Time = std::chrono::time_point<Clock, Duration>;
  static constexpr bool kIsDate = std::is_same_v<Clock, std::chrono::system_clock>;

 public:
  PYBIND11_TYPE_CASTER(Time, kIsDate ? "datetime.datetime" : "datetime.timedelta");

  bool load(handle source, bool convert) {
    const object span =
        kIsDate ? helper("since_epoch")(source) : reinterpret_borrow<object>(source);
    make_caster<Duration> caster;
    return caster.load(span, convert) && (value = Time(cast_op<Duration>(caster)), true);
  }

  static handle cast(Time time, return_value_policy policy, handle /*parent*/) {
    object span = detail::to_python(time.time_since_epoch(), policy);
    return (kIsDate ? helper("after_epoch")(span) : span).release();
  }
};

}  // namespace pybind11::detail
