#include "apps/weft/pictures.h"

#include <algorithm>

#include "apps/weft/workload.h"
#include "runtime/io/formats.h"
#include "runtime/kernel/formula.h"

namespace weft::cli {
namespace {

/// Whether the generator has declared a few channels in the first dimension, and none in the last.
bool has_channels_first(const Argument& buffer) {
  const auto is_few = [](const Dimension& dimension) {
    constexpr std::int64_t most_channels = 4;
    const bool is_fixed = dimension.extent_is_required && dimension.extent->op == Formula::Op::constant;
    return (is_fixed ? dimension.extent->value : dimension.estimate.value_or(most_channels + 1)) <= most_channels;
  };
  return is_few(buffer.dimensions[0]) && !is_few(buffer.dimensions[2]);
}

/// Whether one buffer's width or height follows another's.
bool follows(const Argument& follower, const Argument& leader) {
  const auto is_side = [&](const Formula& part) {
    return part.op == Formula::Op::extent && part.argument == leader.name && part.value < 2;
  };
  return std::any_of(follower.dimensions.begin(), follower.dimensions.begin() + 2,
                     [&](const Dimension& side) { return side.extent && reads_any(*side.extent, is_side); });
}

}  // namespace

Tensor Pictures::read(const std::string& input, const std::string& path) {
  const TensorFile file = TensorReader().read_for(path, input);
  if (!file.picture) return file.tensor;
  inputs_.insert(input);
  const std::int64_t channels = file.tensor.rank() == 3 ? file.tensor.shape()[2] : 1;
  if (channels > most_channels_) metadata_ = file.picture;
  most_channels_ = std::max(most_channels_, channels);
  return file.tensor;
}

void Pictures::match(const Signature& signature, const std::vector<std::string>& outputs) {
  std::set<std::string> files = inputs_;
  if (std::ranges::any_of(outputs, names_a_picture)) {
    for (const auto& [name, path] :
         assign_files(outputs, argument_names(signature, Argument::Kind::output), "output")) {
      if (names_a_picture(path)) files.insert(name);
    }
  }
  std::vector<const Argument*> others, found;
  for (const Argument& buffer : signature) {
    if (buffer.dimensions.size() != 3 || has_channels_first(buffer)) continue;
    (files.contains(buffer.name) ? found : others).push_back(&buffer);
  }
  // A tensor that is sized as a picture is one, whatever file it is in.
  for (std::size_t next = 0; next < found.size(); ++next) {
    const Argument& picture = *found[next];
    if (!picture.is_image) planar_.insert(picture.name);
    const auto goes_with = [&](const Argument* other) { return follows(*other, picture) || follows(picture, *other); };
    std::ranges::copy_if(others, std::back_inserter(found), goes_with);
    std::erase_if(others, goes_with);
  }
}

Tensors Pictures::for_kernel(Tensors tensors) const { return permuted(std::move(tensors), {2, 0, 1}); }

Tensors Pictures::for_files(Tensors tensors) const { return permuted(std::move(tensors), {1, 2, 0}); }

Tensors Pictures::permuted(Tensors tensors, const std::vector<int>& axes) const {
  for (auto& [name, tensor] : tensors) {
    if (planar_.contains(name) && tensor.rank() == 3) tensor = tensor.permute(axes);
  }
  return tensors;
}

}  // namespace weft::cli
