#include "apps/weft/output_files.h"

#include <fmt/format.h>

#include "apps/weft/workload.h"
#include "runtime/io/formats.h"

namespace weft::cli {

OutputFiles::OutputFiles(const std::vector<std::string>& given, std::vector<std::string> names)
    : names_(std::move(names)), paths_(assign_files(given, names_, "output")) {}

std::vector<TensorFile> OutputFiles::files_of(const Tensors& tensors,
                                              const std::optional<PictureMetadata>& metadata) const {
  std::vector<TensorFile> files;
  files.reserve(paths_.size());
  for (const auto& [name, path] : paths_) files.push_back({path, name, tensors.at(name), metadata});
  return files;
}

void OutputFiles::claim(const Tensors& tensors) const { claim_tensor_files(files_of(tensors, {})); }

void OutputFiles::write(const Tensors& tensors, const std::optional<PictureMetadata>& metadata) const {
  write_tensors(files_of(tensors, metadata));
}

Json OutputFiles::to_json(const Tensors& tensors) const {
  Json json = Json::object();
  for (const std::string& name : names_) {
    json[name] = {{"type", to_string(tensors.at(name).type())}, {"shape", tensors.at(name).shape()}};
  }
  return json;
}

std::string OutputFiles::summary(const Tensors& tensors, double seconds) const {
  std::string line;
  for (const std::string& name : names_) {
    line += fmt::format("{} {}{}, ", name, describe(tensors.at(name)),
                        paths_.contains(name) ? " to " + paths_.at(name) : "");
  }
  return line + "in " + format_seconds(seconds);
}

}  // namespace weft::cli
