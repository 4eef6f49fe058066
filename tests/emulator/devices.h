#pragma once

#include "tests/emulator/setup.h"

/// The emulator's GPUs and their primary contexts.
namespace weft::emulator {

/// Few, so that a persistent block takes several tiles of a small product.
inline constexpr int multiprocessors = 4;

inline constexpr int invalid_value = 1, not_initialized = 3, invalid_context = 201, invalid_handle = 400,
                     context_is_destroyed = 709, not_supported = 801;

struct Context {
  int device = 0;
  unsigned long long id = 0;  ///< 0 until it is retained, and after a reset.

  int capability() const { return emulator_setup()->capabilities.at(device); }
};

/// Null if the thread has none, or if it has been reset.
const Context* live_context();

/// The most that a block may have, from the table in CUDA's programming guide.
unsigned shared_bytes_of(int capability);

template <class T, class Value>
int answer(T* to, Value value) {
  *to = value;
  return 0;
}

}  // namespace weft::emulator
