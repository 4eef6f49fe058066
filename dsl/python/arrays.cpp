#include "dsl/python/arrays.h"

#include <fmt/format.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/vector.h>
#include <weft/error.h>

#include "runtime/support/fail.h"
#include "runtime/tensor/dlpack.h"
#include "runtime/tensor/element_type.h"

namespace weft::python {
namespace {

using Array = nb::ndarray<nb::ro>;

/// What is used of PyTorch. Its capsules are several times quicker than `__dlpack__`, and wait for no stream.
struct PyTorch {
  explicit PyTorch(nb::handle torch)
      : tensor(torch.attr("Tensor")),
        to_dlpack(torch.attr("_C").attr("_to_dlpack")),
        from_dlpack(torch.attr("_C").attr("_from_dlpack")),
        empty_strided(torch.attr("empty_strided")),
        device(torch.attr("device")),
        raw_stream(nb::getattr(torch.attr("_C"), "_cuda_getCurrentRawStream", nb::none())) {
    for (const ElementType& row : element_types())
      types[row.type] = nb::getattr(torch, std::string(row.numpy).c_str(), nb::none());
  }

  nb::object tensor, to_dlpack, from_dlpack, empty_strided, device, raw_stream;
  std::map<DType, nb::object> types;
  std::map<int, nb::object> devices;  ///< By ordinal, with -1 for the CPU.
};

/// Null until the program has imported it. It is never destroyed, since Python may have ended by then.
PyTorch* pytorch() {
  static PyTorch* found = nullptr;
  if (found != nullptr) return found;
  const nb::handle torch = PyDict_GetItemString(PyImport_GetModuleDict(), "torch");
  return found = torch.is_valid() && nb::hasattr(torch, "empty_strided") ? new PyTorch(torch) : nullptr;
}

template <class Number>
Tensor scalar(DType type, Number value) {
  Tensor tensor(type, {});
  *tensor.data<Number>() = value;
  return tensor;
}

Tensor number_to_tensor(const std::string& name, nb::handle number) {
  if (nb::hasattr(number, "item")) return number_to_tensor(name, number.attr("item")());
  if (nb::isinstance<nb::bool_>(number)) return scalar(DType::boolean, nb::cast<bool>(number));
  if (nb::isinstance<nb::float_>(number)) return scalar(DType::f64, nb::cast<double>(number));
  if (std::int64_t value = 0; nb::try_cast(number, value)) return scalar(DType::i64, value);
  if (std::uint64_t value = 0; nb::try_cast(number, value)) return scalar(DType::u64, value);
  fail(Error::bad_argument, "{} is {}, which no element type holds", name, nb::repr(number).c_str());
}

template <class Framework>
nb::object export_tensor(const Tensor& tensor) {
  const dlpack::View view = dlpack::view_of(tensor);
  const std::vector<std::size_t> shape(tensor.shape().begin(), tensor.shape().end());
  const nb::capsule owner(new Tensor(tensor), [](void* held) noexcept { delete static_cast<Tensor*>(held); });
  return nb::ndarray<Framework>(view.data, shape.size(), shape.data(), owner, tensor.strides().data(),
                                {view.type.code, view.type.bits, view.type.lanes}, nb::device::cpu::value)
      .cast();
}

}  // namespace

bool is_number(nb::handle object) {
  // NumPy's scalars have `item` as its arrays do, but no length.
  return PyLong_Check(object.ptr()) || PyFloat_Check(object.ptr()) ||
         (PySequence_Check(object.ptr()) == 0 && nb::hasattr(object, "item") && !nb::hasattr(object, "__len__"));
}

void Arrays::add(const std::string& name, nb::handle object) {
  if (!objects_.emplace(name, nb::borrow(object)).second) fail(Error::bad_argument, "{} is given twice", name);
  tensors_.emplace(name, is_number(object) ? number_to_tensor(name, object) : import(name, object));
}

Tensor Arrays::import(const std::string& name, nb::handle object) {
  const PyTorch* torch = pytorch();
  const bool is_pytorchs = torch != nullptr && nb::isinstance(object, torch->tensor);
  are_pytorchs_ |= is_pytorchs;
  auto array = std::make_shared<Array>();
  // A view may stand for its elements' negatives, which DLPack cannot say.
  if (!nb::try_cast(is_pytorchs ? torch->to_dlpack(object.attr("resolve_neg")()) : object, *array, /*convert=*/false)) {
    throw Error(Error::bad_tensor,
                fmt::format("{} is a {} that DLPack cannot pass", name, nb::inst_name(object).c_str()),
                "give an array of numbers in this machine's byte order, such as NumPy's or PyTorch's");
  }
  const nb::dlpack::dtype type = array->dtype();
  const dlpack::View view{.data = const_cast<void*>(array->data()),
                          .device_type = static_cast<dlpack::DeviceType>(array->device_type()),
                          .rank = static_cast<int>(array->ndim()),
                          .type = {type.code, type.bits, type.lanes},
                          .shape = array->shape_ptr(),
                          .strides = array->stride_ptr()};
  const bool is_on_gpu = view.device_type == dlpack::DeviceType::cuda;
  if (is_on_gpu && !is_pytorchs)
    throw Error(Error::bad_tensor, name + " is on a GPU, but is not PyTorch's, so its stream is unknown",
                "pass it through torch.from_dlpack");
  if (is_on_gpu) use_gpu(*(gpu_ = array->device_id()));
  const Tensor plain = dlpack::wrap(&view, name);
  return Tensor::wrap(plain.data(), plain.type(), plain.shape(), plain.strides(),
                      is_on_gpu ? Device::cuda : Device::cpu, std::move(array));
}

void Arrays::require_writable(const std::string& name) const {
  const auto found = objects_.find(name);
  if (found == objects_.end() || (pytorch() != nullptr && nb::isinstance(found->second, pytorch()->tensor))) return;
  if (nb::ndarray<> writable; !nb::try_cast(found->second, writable, /*convert=*/false))
    fail(Error::bad_tensor, "{} is written, but its array is read-only", name);
}

Stream Arrays::stream() const { return gpu_ ? PyLong_AsVoidPtr(pytorch()->raw_stream(*gpu_).ptr()) : nullptr; }

Tensor Arrays::allocate(const BufferRequest& request) {
  using namespace nb::literals;
  PyTorch& torch = *pytorch();
  nb::object& device = torch.devices[gpu_.value_or(-1)];
  if (!device.is_valid()) device = gpu_ ? torch.device("cuda", *gpu_) : torch.device("cpu");
  nb::object buffer = torch.empty_strided(request.shape, request.strides, "dtype"_a = torch.types.at(request.type),
                                          "device"_a = device);
  nb::object& own = objects_[request.name];
  if (request.contents == BufferRequest::Contents::zeros) buffer.attr("zero_")();
  if (request.contents == BufferRequest::Contents::copy_of_given) {
    const bool is_pytorchs = nb::isinstance(own, torch.tensor);
    buffer.attr("copy_")(is_pytorchs ? own.attr("detach")() : nb::module_::import_("torch").attr("tensor")(own));
  }
  own = std::move(buffer);
  return import(request.name, own);
}

nb::object Arrays::result(const std::string& name, const Tensor& tensor) const {
  if (const auto found = objects_.find(name); found != objects_.end()) return found->second;
  if (!are_pytorchs_) {
    if (element_type(tensor.type()).npy.empty())
      throw Error(Error::bad_tensor, fmt::format("{} is {}, which NumPy lacks", name, describe(tensor)),
                  "give PyTorch's tensors");
    return export_tensor<nb::numpy>(tensor.to(Device::cpu));
  }
  // Memory on a GPU must come from PyTorch, which knows the streams that use it.
  const nb::object on_host = pytorch()->from_dlpack(export_tensor<nb::no_framework>(tensor.to(Device::cpu)));
  return gpu_ ? on_host.attr("cuda")(*gpu_) : on_host;
}

}  // namespace weft::python
