#include "dsl/python/pytorch.h"

#include <nanobind/stl/vector.h>
#include <weft/error.h>

#include <array>

#include "runtime/tensor/element_type.h"

namespace weft::python {

/// `DLPackExchangeAPI`, whose layout holds throughout DLPack 1.
struct PyTorch::Exchange {
  std::uint32_t major, minor;
  std::array<void*, 4> unused;
  int (*view_of)(void* tensor, dlpack::View* view);
  int (*current_stream)(dlpack::DeviceType type, std::int32_t device, void** stream);
};

PyTorch::PyTorch(nb::handle module)
    : module_(nb::borrow(module)),
      tensor_(module.attr("Tensor")),
      is_negated_(tensor_.attr("is_neg")),
      empty_strided_(module.attr("empty_strided")),
      partial_(nb::module_::import_("functools").attr("partial")) {
  const nb::object table = nb::getattr(tensor_, "__dlpack_c_exchange_api__", nb::none());
  exchange_ =
      nb::isinstance<nb::capsule>(table) ? static_cast<Exchange*>(nb::borrow<nb::capsule>(table).data()) : nullptr;
  for (const ElementType& row : element_types())
    types_[row.type] = nb::getattr(module, std::string(row.numpy).c_str(), nb::none());
}

PyTorch* PyTorch::find() {
  static PyTorch* found = nullptr;  // It is never destroyed, since Python may have ended by then.
  if (found != nullptr) return found;
  const nb::handle torch = PyDict_GetItemString(PyImport_GetModuleDict(), "torch");
  return found = torch.is_valid() && nb::hasattr(torch, "empty_strided") ? new PyTorch(torch) : nullptr;
}

std::optional<dlpack::View> PyTorch::view_of(nb::handle tensor) const {
  if (exchange_ == nullptr || exchange_->major != 1)
    throw Error(Error::bad_argument, "this PyTorch lacks DLPack 1's exchange of tensors", "use PyTorch 2.11 or later");
  dlpack::View view{.device_type = dlpack::DeviceType::cpu};
  return exchange_->view_of(tensor.ptr(), &view) == 0 ? std::optional(view) : std::nullopt;
}

Stream PyTorch::current_stream(int gpu) const {
  void* stream = nullptr;
  if (exchange_->current_stream(dlpack::DeviceType::cuda, gpu, &stream) != 0) throw nb::python_error();
  return stream;
}

nb::object PyTorch::allocator(DType type, const Shape& shape, const Shape& strides, std::optional<int> gpu) const {
  using namespace nb::literals;
  nb::object& device = devices_[gpu.value_or(-1)];
  if (!device.is_valid()) device = gpu ? module_.attr("device")("cuda", *gpu) : module_.attr("device")("cpu");
  return partial_(empty_strided_, shape, strides, "dtype"_a = types_.at(type), "device"_a = device);
}

nb::object PyTorch::current_gpu_allocator(DType type, const Shape& shape, const Shape& strides) const {
  const nb::object make = module_.attr("_C").attr("_dynamo").attr("guards").attr("_empty_strided_cuda");
  return partial_(make, nb::tuple(nb::cast(shape)), nb::tuple(nb::cast(strides)), types_.at(type));
}

}  // namespace weft::python
