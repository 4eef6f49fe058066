#include <fmt/format.h>

#include "apps/weft/workload.h"
#include "dsl/explain/show.h"

namespace weft::cli {

int explain(const Options& options) {
  const Workload workload(options, /*will_run=*/false);
  const Schedule schedule = workload.schedule().file.evaluate(workload.context());
  fmt::print("{}", show_code(workload.algorithm(), schedule, workload.target(), options.show));
  return 0;
}

}  // namespace weft::cli
