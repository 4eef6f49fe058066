#include <fmt/ranges.h>
#include <sys/mman.h>
#include <weft/tensor.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <functional>
#include <numeric>

#include "runtime/cuda/memory.h"
#include "runtime/host/host_pool.h"
#include "runtime/host/physical_memory.h"
#include "runtime/support/fail.h"
#include "runtime/tensor/element.h"
#include "runtime/tensor/shape.h"

namespace weft {
namespace {

constexpr std::size_t min_alignment = 128;
constexpr std::size_t huge_page = std::size_t{2} << 20;

std::shared_ptr<void> allocate_on_host(DType type, const Shape& shape, std::size_t bytes) {
  if (!reserve_memory_or_trim(bytes))
    fail(Error::memory_limit, "{} needs {} bytes, but {}", describe(type, shape), bytes, describe_memory());
  const bool large = bytes >= huge_page;
  // A load waits for an earlier store at the same offset in another page, so large tensors start at different ones.
  static std::atomic<std::size_t> count = 0;
  const std::size_t offset = large ? count++ * 13 * min_alignment % 4096 : 0;
  void* data = nullptr;
  if (posix_memalign(&data, large ? huge_page : min_alignment, bytes + offset) != 0) {
    unreserve_memory(bytes);
    fail(Error::memory_limit, "out of memory: {} needs {} bytes", describe(type, shape), bytes);
  }
  if (large) madvise(data, bytes, MADV_HUGEPAGE);  // Only a hint, so a refusal does no harm.
  const auto release = [bytes](void* memory) {
    std::free(memory);
    unreserve_memory(bytes);
  };
  return {std::shared_ptr<void>(data, release), static_cast<char*>(data) + offset};
}

void* address_of(const Tensor& tensor, const Shape& index) {
  if (tensor.device() != Device::cpu) fail("cannot reach one element of {}, which is on the GPU", describe(tensor));
  const auto within = [](std::int64_t position, std::int64_t extent) { return position >= 0 && position < extent; };
  if (!tensor.data() || !std::ranges::equal(index, tensor.shape(), within)) {
    fail("index [{}] is outside {}", fmt::join(index, ", "), describe(tensor));
  }
  const auto offset = std::inner_product(index.begin(), index.end(), tensor.strides().begin(), std::int64_t{0});
  return tensor.data<char>() + offset * static_cast<std::int64_t>(size_of(tensor.type()));
}

/// The strides under `shape` of a tensor that differs from it only by axes of extent 1.
std::optional<Shape> strides_with_unit_axes(const Tensor& tensor, const Shape& shape) {
  Shape strides = dense_strides(shape);
  int old_axis = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    while (old_axis < tensor.rank() && tensor.shape()[old_axis] == 1) ++old_axis;
    if (old_axis == tensor.rank() || tensor.shape()[old_axis] != shape[axis]) return std::nullopt;
    strides[axis] = tensor.strides()[old_axis++];
  }
  return strides;
}

}  // namespace

Tensor::Tensor(DType type, Shape shape, Device device) : type_(type), device_(device), shape_(std::move(shape)) {
  // An empty tensor has an address too.
  const std::size_t bytes = std::max<std::size_t>(checked_bytes(type, shape_), 1);
  owner_ = device == Device::cuda ? cuda::allocate(bytes) : allocate_on_host(type, shape_, bytes);
  data_ = owner_.get();
  strides_ = dense_strides(shape_);
}

Tensor Tensor::wrap(void* data, DType type, Shape shape, Shape strides, Device device, std::shared_ptr<void> owner) {
  checked_bytes(type, shape);
  if (strides.size() != shape.size()) {
    fail("{} needs {} strides, but got [{}]", describe(type, shape), shape.size(), fmt::join(strides, ", "));
  }
  Tensor tensor;
  tensor.owner_ = std::move(owner);
  tensor.data_ = data;
  tensor.type_ = type;
  tensor.device_ = device;
  tensor.shape_ = std::move(shape);
  tensor.strides_ = std::move(strides);
  return tensor;
}

std::int64_t Tensor::size() const {
  return std::accumulate(shape_.begin(), shape_.end(), std::int64_t{1}, std::multiplies<>());
}

bool Tensor::is_dense() const {
  std::int64_t expected = 1;
  for (int axis = rank() - 1; axis >= 0; --axis) {
    if (shape_[axis] != 1 && strides_[axis] != expected) return size() == 0;
    expected *= shape_[axis];
  }
  return true;
}

Tensor Tensor::permute(const std::vector<int>& axes) const {
  std::vector<int> every_axis(rank());
  std::iota(every_axis.begin(), every_axis.end(), 0);
  if (!std::ranges::is_permutation(axes, every_axis)) {
    fail("[{}] is not a permutation of the axes of {}", fmt::join(axes, ", "), describe(*this));
  }
  Tensor view = *this;
  for (int axis = 0; axis < rank(); ++axis) {
    view.shape_[axis] = shape_[axes[axis]];
    view.strides_[axis] = strides_[axes[axis]];
  }
  return view;
}

Tensor Tensor::slice(int axis, std::int64_t start, std::int64_t count) const {
  if (axis < 0 || axis >= rank()) fail("{} has no axis {}", describe(*this), axis);
  if (start < 0 || count < 0 || count > shape_[axis] - start) {
    fail("{} positions from {} do not fit axis {} of {}", count, start, axis, describe(*this));
  }
  Tensor view = *this;
  view.shape_[axis] = count;
  if (view.size() > 0) view.data_ = data<char>() + start * strides_[axis] * static_cast<std::int64_t>(size_of(type_));
  return view;
}

Tensor Tensor::reshape(Shape shape) const {
  if (checked_bytes(type_, shape) != bytes()) {
    fail("cannot reshape {} to [{}]: the numbers of elements differ", describe(*this), fmt::join(shape, ", "));
  }
  std::optional<Shape> strides = is_dense() ? dense_strides(shape) : strides_with_unit_axes(*this, shape);
  if (!strides) {
    fail("cannot reshape {} to [{}]: its strides [{}] are not dense", describe(*this), fmt::join(shape, ", "),
         fmt::join(strides_, ", "));
  }
  return wrap(data_, type_, std::move(shape), std::move(*strides), device_, owner_);
}

Tensor Tensor::dense() const {
  if (is_dense()) return *this;
  Tensor copy(type_, shape_, device_);
  copy.copy_from(*this);
  return copy;
}

Tensor Tensor::to(Device device) const {
  if (device == device_) return *this;
  Tensor copy(type_, shape_, device);
  if (!is_dense()) {
    std::vector<int> order(rank());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, std::greater<>(), [&](int axis) { return std::abs(strides_[axis]); });
    const Shape strides = dense_strides(permute(order).shape());
    for (int i = 0; i < rank(); ++i) copy.strides_[order[i]] = strides[i];
  }
  copy.copy_from(*this);
  return copy;
}

Tensor Tensor::to(DType type) const {
  if (type == type_) return *this;
  const Tensor source = to(Device::cpu).dense();
  const Tensor converted(type, shape_);
  convert_elements(type_, source.data(), type, converted.data(), size());
  return converted.to(device_);
}

double Tensor::get(const Shape& index) const {
  double value = 0;
  load_as_double(type_, address_of(*this, index), &value, 1);
  return value;
}

void Tensor::set(const Shape& index, double value) const {
  store_from_double(type_, &value, address_of(*this, index), 1);
}

std::string describe(const Tensor& tensor) { return describe(tensor.type(), tensor.shape()); }

}  // namespace weft
