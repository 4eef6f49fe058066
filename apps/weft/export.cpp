#include "dsl/tools/export/export.h"

#include "apps/weft/workload.h"
#include "runtime/io/outputs.h"
#include "runtime/support/fail.h"

namespace weft::cli {

int export_schedule(const Options& options) {
  if (options.outputs.size() > 1) throw Error(Error::bad_argument, "export writes one file", "give -o once");
  if (has_size(options) && options.autoscheduler.empty()) {
    throw Error(Error::bad_argument, "a generator's own schedule does not depend on a size",
                "leave the size out, or add --auto Adams2019");
  }
  if (!options.outputs.empty()) claim_output(options.outputs[0], "the schedule");
  const Workload workload(options, /*will_run=*/false);
  check_defines(options.defines, workload.parameter_names({}));

  const std::string text = options.autoscheduler.empty()
                               ? export_own_schedule(workload.algorithm())
                               : export_autoschedule(workload.algorithm(), {.name = options.autoscheduler,
                                                                            .shapes = workload.shapes(),
                                                                            .scalars = workload.scalars(),
                                                                            .parallelism = options.threads});
  if (options.outputs.empty()) {
    fmt::print("{}", text);
  } else {
    write_file(options.outputs[0], text);
  }
  return 0;
}

}  // namespace weft::cli
