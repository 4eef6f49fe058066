#include "dsl/tools/measure/blank_output.h"

#include "dsl/kernel/algorithm/undefined_values.h"
#include "dsl/tools/measure/agreement.h"
#include "runtime/tensor/zeros.h"

namespace weft {

void blank_output(const Algorithm& algorithm, const Tensor& output) {
  if (has_undefined_output(algorithm)) {
    output.copy_from(zeros_like(output));
  } else {
    poison(output);
  }
}

}  // namespace weft
