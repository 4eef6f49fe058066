#pragma once

#include <weft/error.h>

#include <optional>
#include <span>
#include <string>

#include "runtime/kernel/binding.h"

struct halide_dimension_t;  // NOLINT(readability-identifier-naming): Halide's name.
struct halide_type_t;       // NOLINT(readability-identifier-naming)

namespace weft {

/// A kernel's `<entry>_argv`.
using Entry = int (*)(void**);

halide_type_t buffer_type(DType type);

enum class GpuApi { none, cuda, opencl };

/// The API that a Halide target string asks for.
GpuApi gpu_api_of(const std::string& target);

struct CallResult {
  int code = 0;  ///< A `halide_error_code_t`, or whatever else the entry returned.
  std::string message;
  std::optional<Error> error;  ///< Set if one of Weft's own functions threw during the call.
};

/// Calls the entry on arguments that have passed `check_layout`. Throws an Error of kind `no_gpu` if the API has no
/// device. Outputs on the CPU are complete on return, and no device memory is left behind for them.
CallResult call_entry(Entry entry, GpuApi api, const CallBinding& binding, Stream stream);

/// An argument in the form that an entry point takes. Only its extents and strides are checked, by the entry itself.
struct RawArgument {
  const Argument* argument;
  void* data;
  Device device;
  const halide_dimension_t* dimensions;  ///< As many as the argument has, in Halide's order.
};

CallResult call_entry(Entry entry, GpuApi api, std::span<const RawArgument> arguments, Stream stream);

/// Launches a kernel without the checks of `Kernel::launch`. The arguments must be valid and in the signature's order.
void launch_raw(const Kernel& kernel, std::span<const RawArgument> arguments, Stream stream);

}  // namespace weft
