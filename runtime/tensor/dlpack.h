#pragma once

#include <weft/tensor.h>

#include <cstdint>
#include <string>

/// DLPack's `DLTensor`, declared here so that Weft builds without its header.
namespace weft::dlpack {

enum class DeviceType : std::int32_t { cpu = 1, cuda = 2, cuda_host = 3, cuda_managed = 13 };

struct Type {
  std::uint8_t code, bits;
  std::uint16_t lanes;

  bool operator==(const Type&) const = default;
};

struct View {
  void* data;
  DeviceType device_type;
  std::int32_t device_id;
  std::int32_t rank;
  Type type;
  const std::int64_t* shape;
  const std::int64_t* strides;  ///< Null if it is dense.
  std::uint64_t byte_offset;
};

/// Valid while the tensor is.
View view_of(const Tensor& tensor);

/// Refuses, under `name`, a view that is null or that no Tensor can be.
Tensor wrap(const View* view, const std::string& name, std::shared_ptr<void> owner = nullptr);

}  // namespace weft::dlpack
