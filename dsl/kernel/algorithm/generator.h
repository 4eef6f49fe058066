#pragma once

#include <weft/algorithm.h>

#include <map>
#include <string>

#include "dsl/kernel/algorithm/func_graph.h"

namespace weft {

/// One run of a generator, under Halide's own names and with whatever schedule it gave itself.
struct GeneratorRun {
  FuncGraph graph;
  std::map<std::string, std::string> output_names;  ///< The generator's name for each output Func.
  std::map<std::string, std::string> params;        ///< Each GeneratorParam's value.
  std::vector<std::string> left_out;                ///< The parts of the generator's schedule that Weft had to drop.
};

/// With `expect_autoscheduler`, the generator is told that an autoscheduler will run, so it may skip its own schedule.
GeneratorRun run_generator(const std::string& name, const GeneratorOptions& options, bool expect_autoscheduler);

}  // namespace weft
