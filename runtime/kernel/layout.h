#pragma once

#include "runtime/kernel/binding.h"

namespace weft {

/// What a kernel asks of every buffer, beyond its signature.
struct BufferRules {
  Device device = Device::cpu;
  bool allows_negative_strides = true;                   ///< Halide's GPU runtimes do not.
  const char* remedy = "; prepare the arguments first";  ///< Ends the messages of `check_layout`.
};

/// Returns a tensor for every argument: the given one if it suits, a copy of an input that does not, and a new
/// output or a default scalar where none was given. Throws if a given output does not suit.
Tensors lay_out(CallBinding& binding, const BufferRules& rules);

/// Gives each buffer in the binding the strides that `lay_out` would, had no output been given. Allocates nothing.
void plan_layout(CallBinding& binding);

/// Throws unless every argument was given and suits as it is, and no output overlaps another buffer. Afterwards every
/// stride in the binding is known.
void check_layout(CallBinding& binding, const BufferRules& rules);

}  // namespace weft
