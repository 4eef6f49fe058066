// The text and JSON forms of the run of a pipeline, of a folder of pictures, of a graph and of a bundle.

#include <fmt/ranges.h>
#include <weft/bundle_tools.h>
#include <weft/graph_tools.h>
#include <weft/run.h>
#include <weft/run_folder.h>

#include "dsl/tools/report/forms.h"

namespace weft {
namespace {

using report::Json;

/// The type and the shape of each output, by name.
Json outputs_json(const OutputFiles& files, const Tensors& tensors) {
  Json json = Json::object();
  for (const std::string& name : files.names()) {
    json[name] = {{"type", to_string(tensors.at(name).type())}, {"shape", tensors.at(name).shape()}};
  }
  return json;
}

Json profile_json(const Profile& profile) {
  Json json = {{"seconds", profile.seconds}, {"runs", profile.runs},    {"heap_bytes", profile.heap_bytes},
               {"funcs", Json::object()},    {"other", Json::object()}, {"merged", profile.merged}};
  for (const Profile::Entry& entry : profile.entries) {
    json[entry.is_func ? "funcs" : "other"][entry.name] = {{"seconds", entry.seconds},
                                                           {"threads", entry.threads},
                                                           {"heap_bytes", entry.heap_bytes},
                                                           {"stack_bytes", entry.stack_bytes},
                                                           {"allocations", entry.allocations}};
  }
  return json;
}

std::string profile_text(const Profile& profile) {
  const auto bytes = [](std::uint64_t count) { return count == 0 ? "" : format_bytes(static_cast<double>(count)); };
  std::vector<std::vector<std::string>> rows = {{"Func", "time", "share", "threads", "heap", "allocations", "stack"}};
  for (const Profile::Entry& entry : profile.entries) {
    rows.push_back({entry.is_func || entry.name.ends_with(')') ? entry.name : "(" + entry.name + ")",
                    format_seconds(entry.seconds), fmt::format("{:.1f}%", 100 * entry.seconds / profile.seconds),
                    fmt::format("{:.1f}", entry.threads), bytes(entry.heap_bytes),
                    entry.allocations > 0 ? format_count(entry.allocations) : "", bytes(entry.stack_bytes)});
  }
  rows.push_back({"in all, while profiled", format_seconds(profile.seconds), "", "", bytes(profile.heap_bytes)});
  std::string text = "\n" + to_string(Table{"Profile", "lrrrrrr", rows});
  if (!profile.merged.empty())
    text += fmt::format("\nCounted with the Funcs that they run in: {}\n", fmt::join(profile.merged, ", "));
  return text;
}

}  // namespace

std::string to_string(const RunResult& result) {
  return fmt::format("{} under {}{}\n{}", result.files.summary(result.outputs, result.seconds), result.schedule,
                     result.guarded ? " (its guarded variant, at this size)" : "",
                     result.profile ? profile_text(*result.profile) : "");
}

std::string to_json(const RunResult& result) {
  Json json = {{"schedule", result.schedule},
               {"guarded", result.guarded},
               {"seconds", result.seconds},
               {"outputs", outputs_json(result.files, result.outputs)}};
  if (result.profile) json["profile"] = profile_json(*result.profile);
  return report::json_text(json);
}

std::string to_string(const FolderRunResult& result) {
  std::string text =
      fmt::format("{} in {}", report::counted(result.pictures.size(), "picture"), format_seconds(result.seconds));
  if (!result.failures.empty()) text += fmt::format(", and {} that failed", result.failures.size());
  if (!result.skipped.empty())
    text += fmt::format("; skipped {} that {} no JPEG or PNG file, such as {}", result.skipped.size(),
                        result.skipped.size() == 1 ? "is" : "are", result.skipped[0]);
  return text + "\n";
}

std::string to_json(const FolderRunResult& result) {
  Json failures = Json::array();
  for (const auto& [path, error] : result.failures)
    failures.push_back({{"path", path}, {"code", to_string(error.code())}, {"cause", error.cause()}});
  return report::json_text({{"pictures", result.pictures},
                            {"failures", failures},
                            {"skipped", result.skipped},
                            {"seconds", result.seconds}});
}

std::string describe_faults(const FolderRunResult& result) {
  std::string text;
  for (const auto& [path, error] : result.failures)
    text += fmt::format("{}{}\n", error.cause().starts_with(path) ? "" : path + ": ", error.what());
  return text;
}

std::string to_string(const GraphRunResult& result) {
  return fmt::format("{} by {}\n", result.files.summary(result.outputs, result.seconds),
                     result.kernels ? report::counted(*result.kernels, "kernel") : "the interpreter");
}

std::string to_json(const GraphRunResult& result) {
  Json json = {{"seconds", result.seconds}};
  if (result.kernels) json["kernels"] = *result.kernels;
  json["outputs"] = outputs_json(result.files, result.outputs);
  return report::json_text(json);
}

std::string to_string(const BundleRunResult& result) {
  return fmt::format("{} for {}\n", result.files.summary(result.outputs, result.seconds), result.target);
}

std::string to_json(const BundleRunResult& result) {
  return report::json_text({{"target", result.target},
                            {"seconds", result.seconds},
                            {"outputs", outputs_json(result.files, result.outputs)}});
}

}  // namespace weft
