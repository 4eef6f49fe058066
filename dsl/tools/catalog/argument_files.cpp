#include <fmt/ranges.h>
#include <weft/argument_files.h>
#include <weft/report.h>

#include <algorithm>
#include <ranges>

#include "dsl/tools/catalog/arguments.h"
#include "runtime/io/formats.h"
#include "runtime/io/picture_file.h"
#include "runtime/io/samples.h"
#include "runtime/kernel/binding.h"
#include "runtime/kernel/formula.h"
#include "runtime/support/diagnostic.h"
#include "runtime/support/fail.h"

namespace weft {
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

/// Whether an output of this type is scaled on its way to this file.
bool is_scaled_for(const std::string& path, DType type) {
  return is_float(type) ? names_a_picture(path) : type == DType::u16 && names_a_jpeg(path);
}

}  // namespace

std::map<std::string, std::string> assign_files(const std::vector<std::string>& given,
                                                const std::vector<std::string>& names, const std::string& kind) {
  std::map<std::string, std::string> files;
  std::vector<std::string> unnamed;
  for (const std::string& text : given) {
    const std::size_t equals = text.find('=');
    const std::string name = text.substr(0, equals);
    const bool is_known = std::ranges::count(names, name) > 0;
    const bool is_path = name.find('/') != std::string::npos || std::filesystem::exists(text);
    if (equals == std::string::npos || (!is_known && is_path)) {
      unnamed.push_back(text);
    } else if (!is_known) {
      throw Error(Error::bad_argument, fmt::format("there is no {} called '{}'", kind, name),
                  suggest(name, names, kind + "s"));
    } else if (!files.emplace(name, text.substr(equals + 1)).second) {
      fail("the {} {} is given twice", kind, name);
    }
  }
  for (const std::string& file : unnamed) {
    const auto free = std::ranges::find_if(names, [&](const std::string& name) { return !files.contains(name); });
    if (free == names.end())
      throw Error(Error::bad_argument, fmt::format("{} is one {} too many", file, kind),
                  fmt::format("the {}s are {}", kind, fmt::join(names, ", ")));
    files[*free] = file;
  }
  return files;
}

Tensor Pictures::read(const std::string& input, const std::string& path) {
  return take(input, TensorReader().read_for(path, input));
}

Tensor Pictures::take(const std::string& input, const TensorFile& file) {
  if (!file.picture) return file.tensor;
  inputs_.insert(input);
  const std::int64_t channels = channels_of(file.tensor.shape());
  if (channels <= most_channels_ && input != leader_) return file.tensor;
  leader_ = input;
  metadata_ = file.picture;
  depth_ = file.tensor.type();
  most_channels_ = channels;
  return file.tensor;
}

Tensor Pictures::as_type(const std::string& input, const Tensor& tensor, DType type) const {
  if (!was_read(input) || tensor.type() == type || !is_sample_type(type)) return tensor;
  if (!is_float(type) && on_note_) {
    on_note_(fmt::format("the picture for {} is {}, so it is scaled to the whole range of {}", input,
                         to_string(tensor.type()), to_string(type)));
  }
  return scale_samples(tensor, type).tensor;
}

TensorFile Pictures::file_of(const std::string& path, const std::string& output, const Tensor& tensor) const {
  if (!is_scaled_for(path, tensor.type())) return {path, output, tensor, metadata_};
  const auto [samples, clamped] = scale_samples(tensor, names_a_jpeg(path) ? DType::u8 : depth_);
  if (clamped > 0 && on_note_) {
    on_note_(
        fmt::format("{} of the {} values of {} are not from 0 to 1, so {} has them clamped; a .npy file keeps them",
                    clamped, tensor.size(), output, path));
  }
  return {path, output, samples, metadata_};
}

void Pictures::match(const Signature& signature, const std::vector<std::string>& output_files) {
  std::set<std::string> files = inputs_;
  if (std::ranges::any_of(output_files, names_a_picture)) {
    for (const auto& [name, path] :
         assign_files(output_files, argument_names(signature, Argument::Kind::output), "output")) {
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

OutputFiles::OutputFiles(const std::vector<std::string>& given, std::vector<std::string> names,
                         std::optional<int> quality)
    : names_(std::move(names)), paths_(assign_files(given, names_, "output")), quality_(quality) {
  check_quality(quality, std::ranges::any_of(paths_ | std::views::values, names_a_jpeg));
}

void OutputFiles::claim(const Tensors& tensors, bool scales_floats) const {
  std::vector<TensorFile> files;
  for (const auto& [name, path] : paths_) {
    const Tensor& tensor = tensors.at(name);
    const bool is_scaled = scales_floats && is_scaled_for(path, tensor.type());
    files.push_back({path, name, is_scaled ? shape_only(DType::u8, tensor.shape()) : tensor});
  }
  claim_tensor_files(files);
}

void OutputFiles::write(const Tensors& tensors, const Pictures& pictures) const {
  std::vector<TensorFile> files;
  for (const auto& [name, path] : paths_) {
    files.push_back(pictures.file_of(path, name, tensors.at(name)));
    if (names_a_jpeg(path)) files.back().quality = quality_;
  }
  write_tensors(files);
}

std::string OutputFiles::summary(const Tensors& tensors, double seconds) const {
  std::string line;
  for (const std::string& name : names_) {
    line += fmt::format("{} {}{}, ", name, describe(tensors.at(name)),
                        paths_.contains(name) ? " to " + paths_.at(name) : "");
  }
  return line + "in " + format_seconds(seconds);
}

}  // namespace weft
