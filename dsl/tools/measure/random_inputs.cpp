#include <weft/error.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "dsl/kernel/algorithm/index_ranges.h"
#include "dsl/tools/measure/sizes.h"
#include "runtime/tensor/element.h"

namespace weft {
namespace {

/// Finds nothing for sizes that the pipeline refuses, which the call will report.
std::map<std::string, ValueRange> ranges_at(const PipelineInterface& pipeline, const Shapes& shapes, Tensors given) {
  const auto has_integers = [](const Argument& input) {
    return input.kind == Argument::Kind::input && is_integer(input.type);
  };
  if (!pipeline.algorithm || std::ranges::none_of(pipeline.signature, has_integers)) return {};
  for (const auto& [name, shape] : shapes) given[name] = shape_only(pipeline[name].type, shape);
  const Labels labels;
  try {
    return index_ranges(*pipeline.algorithm, CallBinding(pipeline.signature, given, labels));
  } catch (const Error& error) {
    if (error.code() != Error::bad_tensor) throw;
    return {};
  }
}

/// Maps integers that are uniform over their type onto a range.
void fit(const Tensor& tensor, const ValueRange& range, bool overshoots) {
  const double bits = 8.0 * size_of(tensor.type()) - is_signed_integer(tensor.type());
  const double most = std::min(std::exp2(bits) - 1, 0x1p52), least = is_signed_integer(tensor.type()) ? -most - 1 : 0;
  const double margin = overshoots && !range.is_promised ? std::ceil((range.high - range.low + 1) / 8) : 0;
  const auto low = static_cast<std::int64_t>(std::clamp(range.low - margin, least, most));
  const auto count = static_cast<std::int64_t>(std::clamp(range.high + margin, least, most)) - low + 1;
  with_word_type(tensor.type(), [&]<class Word>(Word) {
    for (Word& word : std::span(tensor.data<Word>(), tensor.size()))
      word = static_cast<Word>(low + (static_cast<__int128>(word) * count >> 8 * sizeof(Word)));
  });
}

}  // namespace

Tensors random_tensors(const PipelineInterface& pipeline, const Shapes& shapes, const RandomOptions& options) {
  Tensors tensors = options.given;
  const std::map<std::string, ValueRange> ranges = ranges_at(pipeline, shapes, tensors);
  std::uint64_t next_seed = options.seed * 1000;
  for (const auto& [name, shape] : shapes) {
    const Argument& argument = pipeline[name];
    const std::uint64_t seed = next_seed++;
    if (argument.kind == Argument::Kind::output) tensors.emplace(name, shape_only(argument.type, shape));
    if (tensors.contains(name)) continue;
    const Tensor& tensor = tensors[name] = Tensor::random(argument.type, shape, seed);
    if (ranges.contains(name)) fit(tensor, ranges.at(name), options.overshoots);
    // A filter that divides by a sum of pixels relies on their not being negative.
    if (argument.is_image && argument.type == DType::f32) {
      for (float& value : std::span(tensor.data<float>(), tensor.size())) value = std::abs(value);
    }
  }
  return tensors;
}

Tensors random_inputs(const PipelineInterface& pipeline, const Size& size, std::uint64_t seed) {
  return random_tensors(pipeline, input_shapes(pipeline, size), {.seed = seed});
}

}  // namespace weft
