#include "dsl/python/repeats.h"

#include <algorithm>
#include <bit>
#include <string_view>

#include "dsl/python/pytorch.h"
#include "runtime/kernel/kernel_state.h"

namespace weft::python {
namespace {

constexpr std::size_t most_layouts = 64;
/// Past this, a call on the CPU is long, and its new outputs are better off in Weft's huge pages.
constexpr std::size_t most_host_bytes = 1 << 20;

/// In a key these start an entry, as a tensor's rank does.
enum Entry : std::int64_t { integer = -1, real = -2, name = -3 };

}  // namespace

CallLayout::CallLayout(const nb::args& positional, const nb::kwargs& named) {
  if (PyTorch::find() == nullptr) return;
  key.reserve(64);
  bool is_plain = std::all_of(positional.begin(), positional.end(), [&](nb::handle each) { return add(each); });
  for (const auto& [keyword, argument] : named) {
    const std::string_view text = nb::borrow<nb::str>(keyword).c_str();
    key.insert(key.end(), {name, std::ssize(text)});
    key.insert(key.end(), text.begin(), text.end());
    is_plain = is_plain && add(argument);
  }
  if (!is_plain || tensors.empty()) key.clear();
}

bool CallLayout::add(nb::handle argument) {
  if (PyFloat_CheckExact(argument.ptr())) {
    key.insert(key.end(), {real, std::bit_cast<std::int64_t>(nb::cast<double>(argument))});
    return true;
  }
  if (std::int64_t value = 0; PyLong_CheckExact(argument.ptr()) && nb::try_cast(argument, value)) {
    key.insert(key.end(), {integer, value});
    return true;
  }
  const PyTorch& torch = *PyTorch::find();
  if (!torch.is_tensor(argument) || torch.is_negated(argument)) return false;
  const std::optional<dlpack::View> view = torch.view_of(argument);
  if (!view) PyErr_Clear();
  if (!view || view->rank == 0 || view->strides == nullptr) return false;
  key.insert(key.end(), {view->rank, view->type.code, view->type.bits, view->type.lanes,
                         static_cast<std::int64_t>(view->device_type), view->device_id});
  key.insert(key.end(), view->shape, view->shape + view->rank);
  key.insert(key.end(), view->strides, view->strides + view->rank);
  tensors.push_back(argument);
  addresses.push_back(static_cast<std::byte*>(view->data) + view->byte_offset);
  if (view->device_type == dlpack::DeviceType::cuda) gpu = view->device_id;
  return true;
}

nb::object Repeats::call(const CallLayout& layout) const {
  const auto found = repeats_.find(layout.key);
  if (found == repeats_.end() || !found->second) return {};
  const std::shared_ptr<const Repeat> repeat = found->second;  // Another thread may drop it during the launch.
  const PyTorch& torch = *PyTorch::find();
  std::vector<void*> addresses;
  addresses.reserve(repeat->sources.size());
  nb::list results;
  for (const auto& [tensor, allocate, is_output] : repeat->sources) {
    if (allocate.is_valid()) {
      const nb::object made = allocate();
      const std::optional<dlpack::View> view = torch.view_of(made);
      if (!view) throw nb::python_error();
      if (layout.gpu && view->device_id != *layout.gpu) return {};
      addresses.push_back(view->data);
      results.append(made);
      continue;
    }
    addresses.push_back(tensor < 0 ? nullptr : layout.addresses[tensor]);
    if (is_output) results.append(layout.tensors[tensor]);
  }
  const Stream stream = layout.gpu ? torch.current_stream(*layout.gpu) : nullptr;
  if (const nb::gil_scoped_release released; !repeat->launch(addresses, stream)) return {};
  return results.size() == 1 ? nb::object(results[0]) : nb::tuple(results);
}

void Repeats::note(const CallLayout& layout, const Kernel& kernel, const Arrays& given) {
  if (layout.key.empty() || kernel.device() != given.device()) return;
  if (repeats_.size() == most_layouts) repeats_.erase(repeats_.begin());
  if (repeats_.try_emplace(layout.key).second) return;

  alignas(128) static std::byte nowhere;
  const PyTorch& torch = *PyTorch::find();
  std::map<std::string, nb::object> allocators;
  bool is_direct = true;
  const Tensors arguments = kernel.prepare(given.tensors(), [&](const BufferRequest& request) {
    is_direct &= request.contents == BufferRequest::Contents::any;
    allocators[request.name] = layout.gpu ? torch.current_gpu_allocator(request.type, request.shape, request.strides)
                                          : torch.allocator(request.type, request.shape, request.strides, std::nullopt);
    return Tensor::wrap(&nowhere, request.type, request.shape, request.strides, kernel.device());
  });
  std::vector<Repeat::Source> sources;
  for (const Argument& argument : manifest_of(kernel).signature) {
    Repeat::Source& source = sources.emplace_back(Repeat::Source{.is_output = argument.kind == Argument::Kind::output});
    if (argument.kind == Argument::Kind::scalar) continue;
    is_direct &= layout.gpu || arguments.at(argument.name).bytes() <= most_host_bytes;
    if (allocators.contains(argument.name)) {
      source.allocate = allocators.at(argument.name);
      continue;
    }
    // A tensor that is given twice does not tell which place belongs to which name.
    const auto is_it = [&](nb::handle tensor) { return tensor.is(given.object(argument.name)); };
    is_direct &= std::ranges::count_if(layout.tensors, is_it) == 1;
    source.tensor = static_cast<int>(std::ranges::find_if(layout.tensors, is_it) - layout.tensors.begin());
  }
  if (is_direct) repeats_[layout.key] = std::make_shared<Repeat>(Repeat{{kernel, arguments}, std::move(sources)});
}

}  // namespace weft::python
