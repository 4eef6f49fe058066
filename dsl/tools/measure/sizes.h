#pragma once

#include <weft/algorithm.h>
#include <weft/kernel.h>
#include <weft/size.h>

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runtime/kernel/manifest.h"

namespace weft {

using Shapes = std::map<std::string, Shape>;

/// What sizes and random inputs need to know of an algorithm or of a compiled kernel.
struct PipelineInterface {
  PipelineInterface(const Algorithm& algorithm);
  PipelineInterface(const Manifest& manifest) : name(manifest.pipeline), signature(manifest.signature) {}

  const Argument& operator[](const std::string& argument) const;

  std::string name;
  Signature signature;
  std::optional<Algorithm> algorithm;
};

/// Whether two inputs share a dimension that no output has, which makes the size M×N×K.
bool is_matrix_product(const PipelineInterface& pipeline);

/// Whether there are inputs q, k and v of rank 4, where q's heads must be a multiple of k's. The size is then q's
/// shape, B×H×T×D, optionally followed by the number of heads of k and v, and then by their number of tokens.
bool is_attention(const PipelineInterface& pipeline);

/// Whether this is an output whose size does not follow from the inputs.
bool needs_size(const Argument& argument);

/// The dimension that each number of the longest size sets, in the size's order. Attention's are those of q.
std::vector<Dimension> sized_dimensions(const PipelineInterface& pipeline);

/// A tensor's extents in the order of its argument's dimensions. A third dimension that it leaves out is 1.
Size extents_of(const Argument& argument, const Shape& shape);

struct SizeRequest {
  /// That of a product or an attention, or else of the first input of the highest rank that is neither named nor fixed.
  /// If there is no input buffer, it applies to the outputs.
  Size size;
  std::map<std::string, Size> named;  ///< Of single inputs, innermost first.
  Tensors scalars;                    ///< They may decide extents too.
  bool sizes_outputs = false;         ///< Whether `size` also goes to any other input that decides an output's extent.
};

struct ChosenShapes {
  Shapes shapes;                  ///< Of the inputs, and of the outputs that need a size and have estimates.
  std::set<std::string> guessed;  ///< The buffers for which neither the request nor the generator gives some extent.
};

/// Sizes the inputs that a request leaves open to match the rest.
ChosenShapes choose_shapes(const PipelineInterface& pipeline, const SizeRequest& request);
Shapes input_shapes(const PipelineInterface& pipeline, const Size& size, const Tensors& scalars = {});

/// Throws an error that shows each way, if `request.size` could as well be another input's.
void check_one_reading(const PipelineInterface& pipeline, const SizeRequest& request);

/// Returns an output's shape for a size, which is innermost first. The size may omit fixed trailing dimensions, or a
/// third dimension of extent 1.
Shape output_shape(const Argument& output, const Size& size);

struct RandomOptions {
  std::uint64_t seed = 1;
  Tensors given;            ///< Scalars and buffers, which are returned as they are.
  bool overshoots = false;  ///< Whether some indices lie just outside their range, where the algorithm allows that.
};

/// Makes random inputs, which are the same for the same seed. An f32 image is never negative, and an algorithm's
/// indices and lengths cover their range. Outputs are `shape_only`.
Tensors random_tensors(const PipelineInterface& pipeline, const Shapes& shapes, const RandomOptions& options);
Tensors random_inputs(const PipelineInterface& pipeline, const Size& size, std::uint64_t seed = 1);

/// 2·B·M·N·K for each matrix product on these arguments, and otherwise 0.
double product_flops(const PipelineInterface& pipeline, const Tensors& arguments);

}  // namespace weft
