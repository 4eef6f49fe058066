#pragma once

#include <string>

#include "dsl/tools/measure/sizes.h"
#include "dsl/tools/tune/task.h"

namespace weft::test {

/// On seeded random inputs, and for a made-up machine, so that the rules give the same schedules everywhere.
inline tune::Task task_of(const std::string& pipeline, const Size& size, const Target& target = Target(),
                          DType type = DType::f32) {
  const Algorithm algorithm(pipeline, {.target = target, .type = type});
  return {algorithm, target, random_inputs(algorithm, size), {.name = "a test machine", .machine = {.threads = 2}}};
}

inline bool contains(const std::string& text, const std::string& part) { return text.find(part) != std::string::npos; }

}  // namespace weft::test
