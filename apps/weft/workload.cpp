#include "apps/weft/workload.h"

#include <fcntl.h>
#include <unistd.h>
#include <weft/number.h>
#include <weft/suggest.h>

#include <algorithm>
#include <sstream>
#include <utility>

#include "apps/status_line.h"

namespace weft::cli {
namespace {

void point_output_at(int descriptor) {
  std::fflush(stdout);
  dup2(descriptor, STDOUT_FILENO);
}

void print_note(const std::string& note) { say("note: " + note); }

std::map<std::string, std::string> parse_defines(const std::vector<std::string>& defines) {
  std::map<std::string, std::string> values;
  for (const std::string& define : defines) {
    const std::size_t equals = define.find('=');
    if (equals == 0 || equals == std::string::npos)
      throw Error(Error::bad_argument, fmt::format("-D {} gives no value", define), "write -D NAME=VALUE");
    values[define.substr(0, equals)] = define.substr(equals + 1);
  }
  return values;
}

/// Reads `S` or `NAME=S`.
OutputSize parse_named_size(const std::string& text) {
  const std::size_t equals = text.find('=');
  const bool is_named = equals != std::string::npos && equals > 0;
  return {is_named ? text.substr(0, equals) : "", parse_size(text.substr(is_named ? equals + 1 : 0))};
}

std::optional<DType> requested_type(const Options& options) {
  if (options.type.empty()) return std::nullopt;
  const std::optional<DType> type = parse_dtype(options.type);
  if (!type)
    throw Error(Error::bad_argument, fmt::format("'{}' is not a type", options.type),
                "use u8, u16, i32, f16, bf16, f32, f64 or the like");
  return type;
}

std::vector<std::string> chosen_passes(const Options& options) {
  if (!options.passes) return default_passes();
  std::vector<std::string> names;
  if (*options.passes == "none" || options.passes->empty()) return names;
  const std::vector<std::string> known = passes_for({});
  std::istringstream list(*options.passes + ",");
  for (std::string name; std::getline(list >> std::ws, name, ',');) {
    name.erase(name.find_last_not_of(' ') + 1);
    if (std::ranges::count(known, name) == 0)
      throw Error(Error::bad_argument, fmt::format("there is no pass '{}'", name), suggest(name, known, "passes"));
    names.push_back(name);
  }
  return names;
}

}  // namespace

DivertedOutput::DivertedOutput() : saved_(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)) { point_output_at(STDERR_FILENO); }

DivertedOutput::~DivertedOutput() {
  point_output_at(saved_);
  close(saved_);
}

WorkloadOptions workload_options(const Options& options) {
  WorkloadOptions result{.target = Target(options.target, options.arch),
                         .type = requested_type(options),
                         .input_files = options.inputs,
                         .defines = parse_defines(options.defines),
                         .includes = options.includes,
                         .on_note = print_note,
                         .cxx = options.cxx,
                         .quality = options.quality,
                         .interleaved = options.interleaved,
                         .fast_math = options.fast_math};
  for (const std::string& text : options.sizes) {
    const auto [name, size] = parse_named_size(text);
    if (name.empty() ? !std::exchange(result.size, size).empty() : !result.input_sizes.emplace(name, size).second) {
      throw Error(Error::bad_argument,
                  fmt::format("--size is given twice {}", name.empty() ? "with no name" : "for " + name),
                  "give each input one size, as in --size NAME=WxH");
    }
  }
  for (const std::string& text : options.output_sizes) result.output_sizes.push_back(parse_named_size(text));
  return result;
}

Workload load_workload(const std::string& pipeline, const WorkloadOptions& options) {
  const DivertedOutput diverted;
  return Workload(pipeline, options);
}

Workload load_workload(const Options& options) { return load_workload(options.pipeline, workload_options(options)); }

ScheduleChoice chosen_schedule(const Options& options) {
  if (options.schedules.size() > 1)
    throw Error(Error::bad_argument, "this command takes one schedule", "weft compare takes several");
  return options.schedules.empty() ? ScheduleChoice() : options.schedules[0];
}

int run_on_folder(const Options& options, const std::function<FolderRunResult()>& run) {
  if (options.profile) throw Error(Error::bad_argument, "--profile cannot apply to a folder", "give -i one picture");
  const FolderRunResult result = [&] {
    const DivertedOutput diverted;
    return run();
  }();
  print(result, options);
  fmt::print(stderr, "{}", describe_faults(result));
  return result.failures.empty() ? 0 : static_cast<int>(Error::Kind::bad_input);
}

GraphWorkload load_graph_workload(const Options& options) {
  GraphWorkloadOptions settings{.type = requested_type(options), .input_files = options.inputs, .on_note = print_note};
  for (const auto& [name, text] : parse_defines(options.defines)) {
    const std::optional<std::int64_t> value = parse_number<std::int64_t>(text);
    if (!value)
      throw Error(Error::bad_argument, fmt::format("-D {}={}: a dimension must be a whole number", name, text));
    settings.dims[name] = *value;
  }
  return GraphWorkload(std::filesystem::path(options.pipeline), settings);
}

GraphOptions graph_options(const Options& options) {
  return {.target = Target(options.target, options.arch),
          .enable_fusion = !options.no_fusion,
          .fast_math = options.fast_math,
          .passes = chosen_passes(options),
          .always_fold_norm_weight = options.always_fold_norm_weight,
          .schedules = options.schedule_folder,
          .disabled_passes = options.disabled_passes,
          .relaxed_math = options.relaxed_math};
}

}  // namespace weft::cli
