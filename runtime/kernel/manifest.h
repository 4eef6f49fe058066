#pragma once

#include <weft/signature.h>

#include <string>

namespace weft {

/// The contents of the manifest.json beside a kernel.so. Bundles hold manifests too, so every later release must be
/// able to read each version.
struct Manifest {
  std::string pipeline;  ///< The generator's name, for messages.
  std::string target;    ///< Halide's target string.
  /// kernel.so exports `int <entry>_argv(void**)`. It takes Halide's user context, then the signature's arguments.
  std::string entry;
  Signature signature;
  /// Where the arguments live. OpenCL kernels, and CUDA kernels with a stage on the host, take CPU tensors.
  Device device = Device::cpu;
  /// The ε of the rounding bound that the outputs keep against the reference; 0 if they have the same bits.
  double epsilon = 0;

  bool operator==(const Manifest&) const = default;
};

std::string to_json(const Manifest& manifest);

/// Throws an Error if the text is not a whole manifest of a version that this release knows.
Manifest parse_manifest(const std::string& json);

}  // namespace weft
