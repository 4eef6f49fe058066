#pragma once

#include "dsl/kernel/tensor_core/support.h"

namespace weft {

/// The hardware that the counts are compared with.
struct Machine {
  int threads = 8;
  double l1_bytes = 32 << 10;  ///< The data caches that one core sees.
  double l2_bytes = 1 << 20;
  double l3_bytes = 32 << 20;
  int multiprocessors = tensor_core::usual_multiprocessors;
};

/// The pool's thread count and this processor's caches. A size that the system does not give stays as above.
Machine this_machine();

}  // namespace weft
