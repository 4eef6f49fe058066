#include "dsl/tools/tune/stand.h"

#include <weft/describe.h>

#include "dsl/tools/tune/views.h"
#include "runtime/host/spinning_pool.h"

namespace weft::tune {
namespace {

Tensor copy_with_gaps(const Tensor& tensor) {
  const Shape span = {elements_spanned(tensor)};
  const Tensor elements(tensor.type(), span, tensor.device());
  elements.copy_from(Tensor::wrap(tensor.data(), tensor.type(), span, {1}, tensor.device()));
  return viewed_like(tensor, elements);
}

}  // namespace

Tensors Stand::prepare(const Kernel& kernel) {
  Tensors arguments = kernel.prepare(given_);
  for (const Argument& argument : signature(task_.algorithm)) {
    Tensor& tensor = arguments.at(argument.name);
    if (argument.kind == Argument::Kind::input) given_[argument.name] = tensor;
    if (argument.kind != Argument::Kind::output) continue;
    Tensor& earlier = outputs_.try_emplace(argument.name, tensor).first->second;
    if (earlier.device() != tensor.device() || earlier.strides() != tensor.strides()) earlier = tensor;
    tensor = earlier;
  }
  return arguments;
}

Sampler Stand::sampler(const Kernel& kernel) {
  const auto turns = std::make_shared<std::vector<Tensors>>(1, prepare(kernel));
  while (std::ssize(weights_) + 1 < task_.weight_copies) {
    Tensors& copies = weights_.emplace_back();
    for (const std::string& name : task_.weights) copies[name] = copy_with_gaps(given_.at(name));
  }
  for (Tensors copies : weights_) {
    copies.insert(turns->front().begin(), turns->front().end());
    turns->push_back(std::move(copies));
  }
  kernel.launch(turns->front());
  if (kernel.device() == Device::cuda) {
    const Sampler replay = graph_sampler([&](Stream stream) {
      for (const Tensors& arguments : *turns) kernel.launch(arguments, stream);
    });
    return [replay, turns, kernel] { return replay() / static_cast<double>(turns->size()); };
  }
  const Sampler launches = host_sampler(
      [kernel, turns, turn = std::size_t{0}]() mutable { kernel.launch((*turns)[++turn % turns->size()]); });
  return [launches, is_step = task_.premises.is_step] {
    std::optional<SpinningPoolScope> pool;
    if (is_step) pool.emplace();
    // A short run depends on what the one before it left in the caches, so it follows one of its own.
    const double first = launches();
    return first < 0.005 ? launches() : first;
  };
}

}  // namespace weft::tune
