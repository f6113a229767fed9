// The few type traits that the device headers need, since they cannot count on <type_traits>.
#pragma once

#include <rocprof/qualifiers.h>

namespace __rocprof {

template <bool Condition, class T = void> struct enable_if {};
template <class T> struct enable_if<true, T> { typedef T type; };

// Keeps an argument out of template deduction, so that it converts to the type the others give.
template <class T> using same = typename enable_if<true, T>::type;

template <class To, class From> __ROCPROF_BOTH To bit_cast(From value) {
  static_assert(sizeof(To) == sizeof(From), "bit_cast needs types of one size");
  To result;
  __builtin_memcpy((void*)&result, &value, sizeof(To));
  return result;
}

}  // namespace __rocprof
