// Has the compiler describe the members of a struct parameter, so that a tuple can fill it.
//
// The struct is initialised from probes, each of which notes the type that it is converted to. The
// offsets are those that plain members would have, and are then checked against the struct's bytes.
// A struct that fails any step takes only a record, and is left to fields.h.
#pragma once

#include <ds_jit/detail/fields.h>

namespace ds_jit::detail {

#ifdef DS_JIT_DETAIL_HAS_BIT_CAST

constexpr int kMaxMembers = 64;

struct MemberNote {
  DType dtype;
  bool takes_any_integer;
  unsigned size;
  unsigned end;  // The offset of the first byte after it.
  unsigned char bytes[sizeof(double)];
};

template <class T>
struct bytes_like {
  unsigned char bytes[sizeof(T)];
};

template <class T>
inline constexpr bool is_plain_number =
    __is_enum(T) || is_integer<T> || one_of<T, bool, float, double>;

struct number_probe {
  MemberNote& note;
  int value;

  template <class T, class = only_if_t<is_plain_number<T>, void>>
  constexpr operator T() const {
    // An enum or a bool may have no room for another value.
    const auto number = static_cast<T>(__is_enum(T) || same<T, bool> ? 0 : value);
    const auto image = __builtin_bit_cast(bytes_like<T>, number);
    note = {dtype_of<T>(), takes_any_integer<T>, sizeof(T), 0, {}};
    for (unsigned i = 0; i < sizeof(T); ++i) note.bytes[i] = image.bytes[i];
    return number;
  }
};

struct any_probe {
  template <class T>
  operator T() const;
};

template <int Position>
using probe_at = number_probe;

struct MemberNotes {
  MemberNote members[kMaxMembers];
  bool are_right;
};

template <class Struct, int... Positions>
constexpr MemberNotes note_members() {
  MemberNotes notes{};
  const Struct sample{number_probe{notes.members[Positions], Positions + 1}...};
  const auto image = __builtin_bit_cast(bytes_like<Struct>, sample);
  unsigned offset = 0;
  for (unsigned position = 0; position < sizeof...(Positions); ++position) {
    MemberNote& note = notes.members[position];
    offset = (offset + note.size - 1) / note.size * note.size;
    for (unsigned i = 0; i < note.size; ++i) {
      if (image.bytes[offset++] != note.bytes[i]) return notes;
    }
    note.end = offset;
  }
  notes.are_right = true;
  return notes;
}

// Reading a byte of padding is no constant expression, which also rules the first overload out.
template <class Struct, int... Positions>
auto checked_members(only_if_t<note_members<Struct, Positions...>().are_right, int> /*preferred*/) {
  constexpr MemberNotes kNotes = note_members<Struct, Positions...>();
  return codes<Parameter{Passing::kMember, kNotes.members[Positions].dtype,
                         kNotes.members[Positions].takes_any_integer, kNotes.members[Positions].end}
                   .encode()...>();
}
template <class Struct, int... Positions>
codes<> checked_members(long /*fallback*/);

template <class Struct, int... Positions>
auto members_of() {
  constexpr int kFound = sizeof...(Positions);
  if constexpr (kFound < kMaxMembers &&
                takes_probes<void, Struct, probe_at<Positions>..., number_probe>) {
    return members_of<Struct, Positions..., kFound>();
  } else if constexpr (kFound == 0 ||
                       takes_probes<void, Struct, probe_at<Positions>..., any_probe>) {
    return codes<>();
  } else {
    return decltype(checked_members<Struct, Positions...>(0))();
  }
}

#else

template <class Struct>
codes<> members_of();

#endif

template <class Struct>
auto members_or_fields_of() {
  using Members = decltype(members_of<Struct>());
  if constexpr (same<Members, codes<>>) {
    return decltype(fields_of<Struct>(0))();
  } else {
    return Members();
  }
}

template <class Struct>
struct codes_of<Struct,
                only_if_t<parameter_of<Struct>::value.passing == Passing::kValue &&
                              dtype_of<Struct>() == DType::kOther&& __is_aggregate(Struct) &&
                              __is_trivially_copyable(Struct) && __is_literal_type(Struct),
                          void>> {
  using type =
      decltype(codes<parameter_of<Struct>::value.encode()>() + members_or_fields_of<Struct>());
};

}  // namespace ds_jit::detail
