#include "runtime/tensor/dlpack.h"

#include "runtime/support/fail.h"
#include "runtime/tensor/element_type.h"
#include "runtime/tensor/shape.h"

namespace weft::dlpack {
namespace {

constexpr int max_rank = 64;

Type type_of(DType type) { return {element_type(type).dlpack, static_cast<std::uint8_t>(8 * size_of(type)), 1}; }

DType dtype_of(const Type& given, const std::string& name) {
  for (const ElementType& row : element_types()) {
    if (type_of(row.type) == given) return row.type;
  }
  fail(Error::bad_tensor, "{} has a type that Weft lacks: code {}, with {} bits and {} lanes", name, given.code,
       given.bits, given.lanes);
}

Device device_of(DeviceType given, const std::string& name) {
  if (given == DeviceType::cpu || given == DeviceType::cuda_host) return Device::cpu;
  if (given == DeviceType::cuda || given == DeviceType::cuda_managed) return Device::cuda;
  fail(Error::bad_tensor, "{} is on a device of type {}, which is neither the CPU nor CUDA", name,
       static_cast<int>(given));
}

}  // namespace

View view_of(const Tensor& tensor) {
  return {.data = tensor.data(),
          .device_type = tensor.device() == Device::cpu ? DeviceType::cpu : DeviceType::cuda,
          .rank = tensor.rank(),
          .type = type_of(tensor.type()),
          .shape = tensor.shape().data(),
          .strides = tensor.strides().data()};
}

Tensor wrap(const View* view, const std::string& name, std::shared_ptr<void> owner) {
  if (view == nullptr) fail(Error::bad_tensor, "{} is null", name);
  if (view->rank < 0 || view->rank > max_rank) fail(Error::bad_tensor, "{} has the rank {}", name, view->rank);
  if (view->rank > 0 && view->shape == nullptr) fail(Error::bad_tensor, "{} has no shape", name);
  const DType type = dtype_of(view->type, name);
  const Device device = device_of(view->device_type, name);
  try {
    const Shape shape(view->shape, view->shape + view->rank);
    checked_bytes(type, shape);
    const Shape strides = view->strides ? Shape(view->strides, view->strides + view->rank) : dense_strides(shape);
    void* data = view->data == nullptr ? nullptr : static_cast<std::byte*>(view->data) + view->byte_offset;
    return Tensor::wrap(data, type, shape, strides, device, std::move(owner));
  } catch (const Error& error) {
    throw error.within(name, Error::bad_tensor);
  }
}

}  // namespace weft::dlpack
