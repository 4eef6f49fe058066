#pragma once

#include <weft/kernel.h>

#include <map>
#include <optional>
#include <string>

#include "dsl/python/module.h"

namespace weft::python {

/// Whether an object is a Python number, or one of NumPy's.
bool is_number(nb::handle object);

/// The arguments of one call as tensors that share their memory, and the way back for its results.
class Arrays {
 public:
  /// Adds an array that DLPack or the buffer protocol can pass, or a number.
  void add(const std::string& name, nb::handle object);
  /// Adds a scalar, unless it has been given.
  void add_default(const std::string& name, const Tensor& value) { tensors_.try_emplace(name, value); }
  /// Throws if a kernel must not write to the array of this name.
  void require_writable(const std::string& name) const;

  const Tensors& tensors() const { return tensors_; }
  nb::handle object(const std::string& name) const { return objects_.at(name); }
  Device device() const { return gpu_ ? Device::cuda : Device::cpu; }
  bool are_pytorchs() const { return are_pytorchs_; }
  /// PyTorch's current one, if the arrays are on a GPU.
  Stream stream() const;

  /// An Allocator that takes its buffers from PyTorch, and fills them in the current stream.
  Tensor allocate(const BufferRequest& request);

  /// A result as the kind of array that was given, or as the very array if it is one of those.
  nb::object result(const std::string& name, const Tensor& tensor) const;

 private:
  Tensor import(const std::string& name, nb::handle object);

  Tensors tensors_;
  std::map<std::string, nb::object> objects_;
  std::optional<int> gpu_;
  bool are_pytorchs_ = false;
};

}  // namespace weft::python
