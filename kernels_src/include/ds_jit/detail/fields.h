// Has the compiler describe the fields of any aggregate, so that a record can be checked against
// it.
//
// A struct is initialised from probes, each of which notes the type that it is converted to. Unlike
// members.h this copes with pointers, halves and long arrays, but can confirm the offsets only by
// the size that they add up to. A struct that fails this is left out, as are unions and classes.
#pragma once

#include <ds_jit/detail/signature.h>

namespace ds_jit::detail {

constexpr int kMaxFields = 1023;

template <class T>
T&& unevaluated();

template <class Void, class Struct, class... Probes>
inline constexpr bool takes_probes = false;
template <class Struct, class... Probes>
inline constexpr bool
    takes_probes<decltype(void(Struct{unevaluated<Probes>()...})), Struct, Probes...> = true;

template <class T>
inline constexpr bool is_pointer = false;
template <class T>
inline constexpr bool is_pointer<T*> = true;

// The host has no such type, or no telling whether it is signed, so any integer of its size will
// do.
template <class T>
inline constexpr bool takes_any_integer =
    __is_enum(T) || is_pointer<T> || one_of<T, char, half, bfloat16, __half, __nv_bfloat16>;

template <int... Positions>
struct counted {};

template <int... First, int... Second>
counted<First..., (int{sizeof...(First)} + Second)...> operator+(counted<First...>,
                                                                 counted<Second...>);

template <int Size>
auto count_to() {
  if constexpr (Size == 0) {
    return counted<>();
  } else if constexpr (Size % 2 == 1) {
    return decltype(count_to<Size - 1>() + counted<0>())();
  } else {
    return decltype(count_to<Size / 2>() + count_to<Size / 2>())();
  }
}

struct FieldNotes {
  unsigned codes[kMaxFields];
  int count;
};

template <class T>
constexpr void note_fields(FieldNotes& notes, unsigned start);

// Lays out the direct members of one struct.
struct FieldCursor {
  FieldNotes& notes;
  unsigned start;
  unsigned end = 0;
  unsigned alignment = 1;
  bool is_lost = false;

  constexpr void align(unsigned to) {
    end = (end + to - 1) / to * to;
    if (to > alignment) alignment = to;
  }
};

template <class Struct>
struct field_probe {
  FieldCursor& cursor;

  template <class T, class = only_if_t<!same<T, Struct>, decltype(T())>>
  constexpr operator T() const {
    cursor.align(alignof(T) < alignof(Struct) ? alignof(T) : alignof(Struct));  // It may be packed.
    note_fields<T>(cursor.notes, cursor.start + cursor.end);
    cursor.end += sizeof(T);
    if (__is_empty(T)) cursor.is_lost = true;  // It may or may not take up room.
    return T();
  }
};

template <class Struct, int Position>
using field_probe_at = field_probe<Struct>;

template <class Struct, int... Positions>
constexpr bool takes_fields(counted<Positions...> /*unused*/) {
  return takes_probes<void, Struct, field_probe_at<Struct, Positions>...>;
}

// By bisection. Each element of an array counts.
template <class Struct, int Found = 0, int Step = (kMaxFields + 1) / 2>
constexpr int count_fields() {
  if constexpr (Step == 0) {
    return Found;
  } else {
    constexpr bool kHasMore = takes_fields<Struct>(decltype(count_to<Found + Step>())());
    return count_fields<Struct, kHasMore ? Found + Step : Found, Step / 2>();
  }
}

template <class Struct, int... Positions>
constexpr void note_struct(FieldNotes& notes, unsigned start, counted<Positions...> /*unused*/) {
  const int before = notes.count;
  FieldCursor cursor{notes, start};
  [[maybe_unused]] const Struct sample{field_probe_at<Struct, Positions>{cursor}...};
  cursor.align(cursor.alignment);
  const bool adds_up = sizeof...(Positions) == kMaxFields ? cursor.end <= sizeof(Struct)
                                                          : cursor.end == sizeof(Struct);
  if (cursor.is_lost || !adds_up) notes.count = before;
}

template <class T>
constexpr void note_fields(FieldNotes& notes, unsigned start) {
  constexpr DType kDType = is_pointer<T> ? DType::kUInt64 : dtype_of<T>();
  if (notes.count == kMaxFields) return;
  if constexpr (kDType != DType::kOther) {
    notes.codes[notes.count++] = Parameter{
        Passing::kField, kDType, takes_any_integer<T>,
        start + unsigned{sizeof(T)}}.encode();
  } else if constexpr (__is_aggregate(T) && __is_class(T)) {
    if constexpr (count_fields<T>() > 0) {
      note_struct<T>(notes, start, decltype(count_to<count_fields<T>()>())());
    }
  }
}

template <class Struct>
constexpr FieldNotes notes_on() {
  FieldNotes notes{};
  note_fields<Struct>(notes, 0);
  return notes;
}

template <class Struct, int... Positions>
auto noted_codes(counted<Positions...> /*unused*/) {
  [[maybe_unused]] constexpr FieldNotes kNotes = notes_on<Struct>();
  return codes<kNotes.codes[Positions]...>();
}

// A member whose constructor is not constexpr rules the first overload out.
template <class Struct, int Count = notes_on<Struct>().count>
auto fields_of(int /*preferred*/) -> decltype(noted_codes<Struct>(count_to<Count>()));
template <class Struct>
codes<> fields_of(long /*fallback*/);

}  // namespace ds_jit::detail
