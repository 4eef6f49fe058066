#include "tests/support/kernels/checked_run.h"

#include <doctest/doctest.h>
#include <fmt/format.h>

#include "dsl/tools/check/guard_pages.h"
#include "dsl/tools/measure/agreement.h"

namespace weft::test {
namespace {

void check_launch(const Kernel& kernel, const Tensors& arguments, const Tensors& expected, double epsilon) {
  for (const auto& [name, tensor] : expected) poison(arguments.at(name));
  kernel.launch(arguments);
  if (kernel.device() == Device::cuda) synchronize();
  CHECK(difference(arguments, expected, epsilon) == "");  // NOLINT(readability-container-size-empty)
}

}  // namespace

std::string difference(const Tensors& actual, const Tensors& expected, double epsilon) {
  for (const auto& [name, tensor] : expected) {
    // The inputs are of order 1, however far a small output's terms cancel.
    const auto mismatch = compare_tensors(actual.at(name), tensor, epsilon, /*min_scale=*/1).mismatch;
    if (!mismatch) continue;
    return fmt::format("{} {} at [{}] is {}, not {}", name, describe(tensor), fmt::join(mismatch->index, ", "),
                       mismatch->actual, mismatch->expected);
  }
  return "";
}

void check_run(const Kernel& kernel, const Tensors& inputs, const Tensors& expected, double epsilon) {
  const Tensors prepared = kernel.prepare(inputs);
  if (kernel.device() == Device::cuda) return check_launch(kernel, prepared, expected, epsilon);
  for (const Edge edge : {Edge::front, Edge::back}) {
    const Tensors guarded = against_guard_pages(kernel, prepared, edge);
    const Tensors arguments = kernel.prepare(guarded);
    for (const auto& [name, tensor] : guarded) {
      if (tensor.rank() > 0) CHECK_MESSAGE(arguments.at(name).data() == tensor.data(), name, " was copied");
    }
    check_launch(kernel, arguments, expected, epsilon);
  }
}

}  // namespace weft::test
