#pragma once

#include <weft/compile.h>

#include <string>

#include "dsl/tools/explain/explain.h"
#include "dsl/tools/measure/sizes.h"

namespace weft::test {

/// An algorithm with the text of a schedule, for a machine with 8 threads and caches of 32 KiB, 1 MiB and 32 MiB.
struct Case {
  Algorithm algorithm;
  std::string text;
  Target target;

  Case(Algorithm algorithm_in, std::string text_in, Target target_in = Target())
      : algorithm(std::move(algorithm_in)), text(std::move(text_in)), target(std::move(target_in)) {}
  Case(const char* generator, std::string text_in, Target target_in = Target())
      : Case(Algorithm(generator), std::move(text_in), std::move(target_in)) {}

  Schedule schedule() const {
    return ScheduleFile::parse(text, "my.sched").evaluate(schedule_context(algorithm, target));
  }

  Explanation explain(const Size& size, const Machine& machine = {}, bool with_remedies = false) const {
    return explain_schedule(algorithm, schedule(), target, {input_shapes(algorithm, size), {}, machine}, with_remedies);
  }

  /// With one more feature in the target, such as "profile".
  Kernel compile_with(const std::string& feature) const {
    return compile(algorithm, schedule(), Target(target.halide() + "-" + feature, target.arch()));
  }
};

}  // namespace weft::test
