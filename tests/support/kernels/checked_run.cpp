#include "tests/support/kernels/checked_run.h"

#include <doctest/doctest.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include "dsl/measure/agreement.h"
#include "runtime/kernel_state.h"

namespace weft::test {
namespace {

std::size_t round_up(std::size_t size, std::size_t unit) { return (size + unit - 1) / unit * unit; }

void check_launch(const Kernel& kernel, const Tensors& arguments, const Tensors& expected, double epsilon) {
  for (const auto& [name, tensor] : expected) poison(arguments.at(name));
  kernel.launch(arguments);
  if (kernel.device() == Device::cuda) synchronize();
  CHECK(difference(arguments, expected, epsilon) == "");  // NOLINT(readability-container-size-empty)
}

}  // namespace

Tensor against_guard_page(const Tensor& tensor, Edge edge, std::size_t alignment) {
  std::size_t elements = 1;
  for (int axis = 0; axis < tensor.rank(); ++axis) elements += (tensor.shape()[axis] - 1) * tensor.strides()[axis];
  const std::size_t bytes = round_up(elements * size_of(tensor.type()), alignment);
  const std::size_t page = getpagesize();
  const std::size_t usable = round_up(bytes, page);
  const std::size_t mapped = usable + 2 * page;
  void* pages = mmap(nullptr, mapped, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(pages != MAP_FAILED);
  const std::shared_ptr<void> owner(pages, [mapped](void* start) { munmap(start, mapped); });
  char* front = static_cast<char*>(pages) + page;
  REQUIRE(mprotect(front, usable, PROT_READ | PROT_WRITE) == 0);
  Tensor copy = Tensor::wrap(edge == Edge::front ? front : front + usable - bytes, tensor.type(), tensor.shape(),
                             tensor.strides(), Device::cpu, owner);
  copy.copy_from(tensor);
  return copy;
}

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
    Tensors guarded;
    for (const Argument& argument : manifest_of(kernel).signature) {
      guarded[argument.name] = against_guard_page(prepared.at(argument.name), edge, std::max(1, argument.alignment));
    }
    const Tensors arguments = kernel.prepare(guarded);
    for (const auto& [name, tensor] : guarded) {
      if (tensor.rank() > 0) CHECK_MESSAGE(arguments.at(name).data() == tensor.data(), name, " was copied");
    }
    check_launch(kernel, arguments, expected, epsilon);
  }
}

}  // namespace weft::test
