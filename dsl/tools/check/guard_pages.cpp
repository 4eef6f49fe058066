#include "dsl/tools/check/guard_pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstring>

#include "runtime/kernel/kernel_state.h"
#include "runtime/support/fail.h"

namespace weft {
namespace {

/// The guard is wide, so that an access several rows away is caught too. It costs only address space.
constexpr std::size_t guard_bytes = std::size_t{1} << 20;

std::size_t round_up(std::size_t size, std::size_t unit) { return (size + unit - 1) / unit * unit; }

/// From the first element to the end of the last.
std::size_t bytes_spanned(const Tensor& tensor) {
  std::size_t elements = 1;
  for (int axis = 0; axis < tensor.rank(); ++axis) elements += (tensor.shape()[axis] - 1) * tensor.strides()[axis];
  return elements * size_of(tensor.type());
}

}  // namespace

Tensor against_guard_page(const Tensor& tensor, Edge edge, std::size_t alignment) {
  const std::size_t bytes = round_up(bytes_spanned(tensor), alignment);
  const std::size_t usable = round_up(bytes, getpagesize());
  const std::size_t mapped = usable + 2 * guard_bytes;
  const auto no_room = [&] {
    fail(Error::memory_limit, "cannot map memory for {}: {}", describe(tensor), std::strerror(errno));
  };
  void* pages = mmap(nullptr, mapped, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) no_room();
  const std::shared_ptr<void> owner(pages, [mapped](void* start) { munmap(start, mapped); });
  char* front = static_cast<char*>(pages) + guard_bytes;
  if (mprotect(front, usable, PROT_READ | PROT_WRITE) != 0) no_room();
  Tensor copy = Tensor::wrap(edge == Edge::front ? front : front + usable - bytes, tensor.type(), tensor.shape(),
                             tensor.strides(), Device::cpu, owner);
  copy.copy_from(tensor);
  return copy;
}

Tensors against_guard_pages(const Kernel& kernel, const Tensors& prepared, Edge edge) {
  Tensors guarded;
  for (const Argument& argument : manifest_of(kernel).signature) {
    guarded[argument.name] = against_guard_page(prepared.at(argument.name), edge, std::max(1, argument.alignment));
  }
  return guarded;
}

AddressRange address_range(const std::string& name, const Tensor& tensor) {
  const auto start = reinterpret_cast<std::uintptr_t>(tensor.data());
  return {name, start, start + bytes_spanned(tensor)};
}

std::string describe_overrun(std::uintptr_t at, const std::vector<AddressRange>& ranges) {
  for (const auto& [name, start, end] : ranges) {
    if (at < start && start - at <= guard_bytes) return fmt::format("{} bytes before {}", start - at, name);
    if (at >= end && at - end < guard_bytes) return fmt::format("{} bytes past the end of {}", at - end, name);
  }
  return "";
}

}  // namespace weft
