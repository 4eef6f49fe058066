#include "runtime/kernel/repeatable_launch.h"

#include <algorithm>
#include <cstdint>

#include "runtime/kernel/entry_call.h"
#include "runtime/kernel/kernel_state.h"
#include "runtime/kernel/layout.h"

namespace weft {

using Kind = Argument::Kind;

RepeatableLaunch::RepeatableLaunch(Kernel kernel, const Tensors& arguments) : kernel_(std::move(kernel)) {
  const Labels no_labels;
  CallBinding binding(manifest_of(kernel_).signature, arguments, no_labels);
  fit_unit_strides(binding);
  for (const BoundArgument& bound : binding.arguments()) {
    const auto width = static_cast<std::ptrdiff_t>(size_of(bound.argument->type));
    Slot& slot = slots_.emplace_back(Slot{.argument = bound.argument, .end = width});
    if (bound.is(Kind::scalar)) slot.scalar = *bound.tensor;
    for (const auto& [min, extent, stride] : bound.dimensions) {
      slot.dimensions.emplace_back(*min, *extent, *stride);
      (*stride < 0 ? slot.begin : slot.end) += *stride * (*extent - 1) * width;
    }
  }
}

bool RepeatableLaunch::suits(std::span<void* const> addresses) const {
  const auto address = [&](std::size_t i) { return reinterpret_cast<std::intptr_t>(addresses[i]); };
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    const Argument& argument = *slots_[i].argument;
    if (argument.kind == Kind::scalar) continue;
    const auto alignment = std::max<std::intptr_t>(argument.alignment, size_of(argument.type));
    if (address(i) == 0 || address(i) % alignment != 0) return false;
    for (std::size_t j = 0; j < slots_.size() && (argument.kind == Kind::output || argument.is_updated); ++j) {
      if (j != i && slots_[j].argument->kind != Kind::scalar &&
          address(i) + slots_[i].begin < address(j) + slots_[j].end &&
          address(j) + slots_[j].begin < address(i) + slots_[i].end) {
        return false;
      }
    }
  }
  return true;
}

bool RepeatableLaunch::operator()(std::span<void* const> addresses, Stream stream) const {
  if (!suits(addresses)) return false;
  std::vector<RawArgument> arguments;
  arguments.reserve(slots_.size());
  for (const Slot& slot : slots_) {
    void* data = slot.argument->kind == Kind::scalar ? slot.scalar.data() : addresses[arguments.size()];
    arguments.push_back({slot.argument, data, kernel_.device(), slot.dimensions.data()});
  }
  launch_raw(kernel_, arguments, stream);
  return true;
}

}  // namespace weft
