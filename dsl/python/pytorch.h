#pragma once

#include <weft/device.h>
#include <weft/tensor.h>

#include <map>
#include <optional>

#include "dsl/python/module.h"
#include "runtime/tensor/dlpack.h"

namespace weft::python {

/// What is used of PyTorch. It passes tensors by DLPack's table of C functions, which wait for no stream.
class PyTorch {
 public:
  /// Null until the program has imported it.
  static PyTorch* find();

  bool is_tensor(nb::handle object) const { return nb::isinstance(object, tensor_); }
  /// Whether a view stands for its elements' negatives, which DLPack cannot say.
  bool is_negated(nb::handle tensor) const { return is_negated_(tensor).is(Py_True); }
  /// It is valid while the tensor lives unchanged. Returns nothing, with Python's error set, if there can be none.
  std::optional<dlpack::View> view_of(nb::handle tensor) const;
  Stream current_stream(int gpu) const;

  /// A callable that takes no arguments, and gives a new tensor each time.
  nb::object allocator(DType type, const Shape& shape, const Shape& strides, std::optional<int> gpu) const;
  /// The same for PyTorch's current GPU, by the quicker function that Inductor's code calls.
  nb::object current_gpu_allocator(DType type, const Shape& shape, const Shape& strides) const;
  nb::object from_capsule(nb::handle capsule) const { return module_.attr("_C").attr("_from_dlpack")(capsule); }

 private:
  struct Exchange;

  explicit PyTorch(nb::handle module);

  nb::object module_, tensor_, is_negated_, empty_strided_, partial_;
  const Exchange* exchange_;
  std::map<DType, nb::object> types_;
  mutable std::map<int, nb::object> devices_;  ///< By ordinal, with -1 for the CPU.
};

}  // namespace weft::python
