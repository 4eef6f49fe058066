#pragma once

#include "runtime/kernel/binding.h"

namespace weft {

/// What a kernel asks of every buffer, beyond its signature.
struct BufferRules {
  Device device = Device::cpu;
  bool allows_negative_strides = true;                   ///< False on Halide's GPU runtimes.
  const char* remedy = "; prepare the arguments first";  ///< Ends the messages of `check_layout`.
  bool reads_outputs = false;                            ///< If so, new outputs are filled with zeros.
};

/// Returns a tensor for every argument. A given tensor that meets the rules is used as it is, and any other input is
/// copied. Missing outputs are allocated, and missing scalars take their defaults. Throws for an unusable output.
/// New buffers come from the allocator, if there is one.
Tensors lay_out(CallBinding& binding, const BufferRules& rules, const Allocator& allocator = nullptr);

/// Gives each buffer the strides that `lay_out` would choose if no output were given. Allocates nothing.
void plan_layout(CallBinding& binding);

/// Gives each dimension of extent 1, which is never stepped along, the stride that its formula asks for.
void fit_unit_strides(CallBinding& binding);

/// Throws unless every argument was given and is usable without a copy, and no output overlaps another buffer.
/// Afterwards every stride in the binding is known.
void check_layout(CallBinding& binding, const BufferRules& rules);

}  // namespace weft
