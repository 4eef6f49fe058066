// The program that weft_add_pipeline links with a generator.
// Its arguments are `setting=value`..., then `--`, then `parameter=value`...

#include <fmt/ranges.h>
#include <weft/ahead_of_time.h>
#include <weft/compile.h>
#include <weft/describe.h>
#include <weft/suggest.h>

#include <algorithm>

#include "apps/exit_status.h"

namespace weft {
namespace {

using Settings = std::map<std::string, std::string>;

std::string pick_generator(const std::string& given, const std::string& library) {
  const std::vector<std::string> names = generator_names();
  if (!given.empty()) return given;
  if (names.size() == 1) return names[0];
  if (std::ranges::count(names, library) > 0) return library;
  throw Error(Error::bad_argument, fmt::format("the file registers {} generators", names.size()),
              fmt::format("choose one with GENERATOR_NAME: {}", fmt::join(names, ", ")));
}

void generate(Settings settings, const Settings& params) {
  const std::string generator = pick_generator(settings["generator"], settings["name"]);
  const ScheduleFile file = ScheduleFile::read(settings["schedule"]);
  GeneratorOptions options{.target = Target(settings["target"].empty() ? "cpu" : settings["target"], settings["arch"])};
  if (!settings["type"].empty()) {
    const std::optional<DType> type = parse_dtype(settings["type"]);
    if (!type)
      throw Error(Error::bad_argument, fmt::format("'{}' is not a type", settings["type"]),
                  "use u8, u16, f16, f32 or the like");
    options.type = *type;
  }
  std::vector<std::string> known = generator_param_names(generator);
  for (const auto& [name, value] : params) {
    if (std::ranges::count(known, name) > 0) options.params[name] = value;
  }
  std::ranges::copy(file.param_names(), std::back_inserter(known));
  for (const auto& [name, value] : params) {
    if (std::ranges::count(known, name) == 0)
      throw Error(Error::bad_argument, fmt::format("there is no parameter {}", name),
                  suggest(name, known, "parameters"));
  }
  const Algorithm algorithm(generator, options);
  compile_ahead_of_time(algorithm, file.evaluate(schedule_context(algorithm, options.target, params)), options.target,
                        settings["name"], settings["folder"]);
}

}  // namespace
}  // namespace weft

int main(int argc, char** argv) {
  weft::Settings settings;
  weft::Settings params;
  weft::Settings* filling = &settings;
  for (const std::string& argument : std::vector<std::string>(argv + 1, argv + argc)) {
    if (argument == "--") {
      filling = &params;
    } else {
      const std::size_t equals = std::min(argument.find('='), argument.size());
      (*filling)[argument.substr(0, equals)] = argument.substr(std::min(equals + 1, argument.size()));
    }
  }
  return weft::cli::exit_status_of([&] {
    weft::generate(settings, params);
    return 0;
  });
}
