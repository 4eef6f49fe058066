#pragma once

// Matches a workload's options to a signature, which may be an algorithm's or a bundle's.

#include <weft/workload.h>

#include <map>
#include <string>
#include <vector>

namespace weft {

/// What a choice of schedule calls the one that a generator's file gives itself.
inline constexpr const char* own_name = "own";
/// What it calls the one that the rules give.
inline constexpr const char* auto_name = "auto";

/// Throws for a CUDA target if there is no GPU, so that work which would run a kernel fails before it compiles one.
void require_device(const Target& target);

/// Refuses a size that is out of range.
void check_sizes(const WorkloadOptions& options);

/// Refuses a name in `defines` that is not among those known.
void check_defines(const WorkloadOptions& options, const std::vector<std::string>& known);

std::vector<std::string> argument_names(const Signature& arguments, Argument::Kind kind);

/// The shapes that `output_sizes` gives.
std::map<std::string, Shape> requested_outputs(const WorkloadOptions& options, const Signature& arguments);

/// The scalars that `inputs` or `defines` gives. Those of `defines` have the widest type of their kind.
Tensors given_scalars(const WorkloadOptions& options, const Signature& arguments);

/// A dense copy on the same device, for a tensor that further launches would change.
Tensor copy_of(const Tensor& tensor);

/// The key in the registry of a pipeline's generator. A generator's file is compiled and loaded.
std::string find_generator(const std::string& pipeline, const WorkloadOptions& options);

}  // namespace weft
