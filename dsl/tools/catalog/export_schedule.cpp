#include <fmt/ranges.h>
#include <weft/export.h>
#include <weft/progress.h>

#include "dsl/kernel/schedule/writer.h"
#include "dsl/tools/catalog/arguments.h"
#include "dsl/tools/export/cpp_source.h"
#include "dsl/tools/export/export.h"

namespace weft {
namespace {

std::string halides_schedule(const Workload& workload, const ExportOptions& options) {
  check_defines(workload.options(), workload.parameter_names({}));
  const ProgressStep step("exporting the schedule of " + workload.algorithm().name());
  if (options.autoscheduler.empty()) return export_own_schedule(workload.algorithm());
  return export_autoschedule(workload.algorithm(), {.name = options.autoscheduler,
                                                    .shapes = workload.shapes(),
                                                    .scalars = workload.scalars(),
                                                    .parallelism = options.parallelism});
}

}  // namespace

std::string export_schedule(const Workload& workload, const ExportOptions& options) {
  const bool is_chosen = !std::holds_alternative<std::monostate>(options.schedule);
  const bool is_automatic = !options.autoscheduler.empty();
  if (is_chosen && is_automatic)
    throw Error(Error::bad_argument, "-s and --auto each give a schedule", "leave one out");
  if (!is_chosen && !options.cpp) return halides_schedule(workload, options);
  const NamedSchedule named =
      is_automatic ? NamedSchedule{options.autoscheduler, ScheduleFile::parse(halides_schedule(workload, options))}
                   : workload.schedule(options.schedule);
  const Schedule schedule = workload.evaluate(named);
  if (!options.cpp && named.name == auto_name) return with_values(workload.auto_schedule(), workload.context().params);
  if (!options.cpp) {
    ScheduleWriter out;
    if (!named.file.summary().empty()) out.comment(named.file.summary());
    return out.text() + requirement_of(workload.target()) + to_string(schedule);
  }
  const CppSource source = cpp_source(workload.algorithm(), schedule, workload.target());
  if (!source.left_out.empty())
    workload.note(fmt::format("plain Halide lacks {}, which the C++ leaves out", fmt::join(source.left_out, ", ")));
  return source.text;
}

}  // namespace weft
