#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace weft {

enum class DType { boolean, u8, u16, u32, u64, i8, i16, i32, i64, f16, bf16, f32, f64, e4m3, e5m2 };

/// "bool", "u8", ..., "f64", "e4m3", "e5m2".
std::string to_string(DType type);
std::optional<DType> parse_dtype(std::string_view name);
std::size_t size_of(DType type);
bool is_float(DType type);

/// Where a tensor's elements live.
enum class Device { cpu, cuda };

/// Extents or strides in NumPy's order: the outermost first.
using Shape = std::vector<std::int64_t>;

/// A strided view of typed elements. Copies of a Tensor share the elements.
class Tensor {
 public:
  Tensor() = default;

  /// Allocates dense, uninitialised elements, aligned to at least 128 bytes.
  Tensor(DType type, Shape shape, Device device = Device::cpu);

  /// Views memory that `owner`, or else the caller, keeps alive. Strides count elements.
  static Tensor wrap(void* data, DType type, Shape shape, Shape strides, Device device = Device::cpu,
                     std::shared_ptr<void> owner = nullptr);

  /// The same values for the same seed on every machine: floats are standard normal, and integers cover their range.
  static Tensor random(DType type, Shape shape, std::uint64_t seed);

  DType type() const { return type_; }
  Device device() const { return device_; }
  const Shape& shape() const { return shape_; }
  const Shape& strides() const { return strides_; }
  int rank() const { return static_cast<int>(shape_.size()); }
  std::int64_t size() const;
  std::size_t bytes() const { return size() * size_of(type_); }
  void* data() const { return data_; }
  template <class T>
  T* data() const {
    return static_cast<T*>(data_);
  }

  /// Whether the elements lie in row-major order with no gaps.
  bool is_dense() const;

  /// A view whose axis i is this tensor's axis `axes[i]`.
  Tensor permute(const std::vector<int>& axes) const;
  /// A view of `count` positions along an axis, from `start`.
  Tensor slice(int axis, std::int64_t start, std::int64_t count) const;
  /// A view with another shape. The tensor must be dense, unless the shapes differ only by axes of extent 1.
  Tensor reshape(Shape shape) const;

  /// This tensor if it is dense, or else a dense copy.
  Tensor dense() const;
  /// This tensor if it is on that device, or else a copy there with its axes in the same order in memory.
  Tensor to(Device device) const;
  /// This tensor if it has that type, or else a converted copy: rounded to nearest, and saturated for integers.
  Tensor to(DType type) const;
  /// Overwrites the elements with those of a tensor of the same type and shape, on any device and with any strides.
  void copy_from(const Tensor& source) const;

  /// One element of a tensor on the CPU.
  double get(const Shape& index) const;
  void set(const Shape& index, double value) const;

 private:
  std::shared_ptr<void> owner_;
  void* data_ = nullptr;
  DType type_ = DType::f32;
  Device device_ = Device::cpu;
  Shape shape_;
  Shape strides_;
};

/// As in "f32[400, 600, 3]".
std::string describe(const Tensor& tensor);

}  // namespace weft
