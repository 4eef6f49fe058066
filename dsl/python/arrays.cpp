#include "dsl/python/arrays.h"

#include <fmt/format.h>
#include <nanobind/ndarray.h>
#include <weft/error.h>

#include "dsl/python/pytorch.h"
#include "runtime/support/fail.h"
#include "runtime/tensor/dlpack.h"
#include "runtime/tensor/element_type.h"

namespace weft::python {
namespace {

using Array = nb::ndarray<nb::ro>;

/// A tensor may outlive its call, and end in any thread.
void let_go(PyObject* object) {
  if (!nb::is_alive()) return;
  const nb::gil_scoped_acquire gil;
  Py_DECREF(object);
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
  const auto refusal = [&] {
    return Error(Error::bad_tensor,
                 fmt::format("{} is a {} that DLPack cannot pass", name, nb::inst_name(object).c_str()),
                 "give an array of numbers in this machine's byte order, such as NumPy's or PyTorch's");
  };
  if (const PyTorch* torch = PyTorch::find(); torch != nullptr && torch->is_tensor(object)) {
    are_pytorchs_ = true;
    nb::object tensor = torch->is_negated(object) ? object.attr("resolve_neg")() : nb::borrow(object);
    const std::optional<dlpack::View> view = torch->view_of(tensor);
    if (!view) {
      PyErr_Clear();
      throw refusal();
    }
    if (view->device_type == dlpack::DeviceType::cuda) use_gpu(*(gpu_ = view->device_id));
    return dlpack::wrap(&*view, name, std::shared_ptr<void>(tensor.release().ptr(), let_go));
  }
  auto array = std::make_shared<Array>();
  if (!nb::try_cast(object, *array, /*convert=*/false)) throw refusal();
  const nb::dlpack::dtype type = array->dtype();
  const dlpack::View view{.data = const_cast<void*>(array->data()),
                          .device_type = static_cast<dlpack::DeviceType>(array->device_type()),
                          .rank = static_cast<int>(array->ndim()),
                          .type = {type.code, type.bits, type.lanes},
                          .shape = array->shape_ptr(),
                          .strides = array->stride_ptr()};
  if (view.device_type == dlpack::DeviceType::cuda)
    throw Error(Error::bad_tensor, name + " is on a GPU, but is not PyTorch's, so its stream is unknown",
                "pass it through torch.from_dlpack");
  return dlpack::wrap(&view, name, std::move(array));
}

void Arrays::require_writable(const std::string& name) const {
  const auto found = objects_.find(name);
  if (found == objects_.end() || (are_pytorchs_ && PyTorch::find()->is_tensor(found->second))) return;
  if (nb::ndarray<> writable; !nb::try_cast(found->second, writable, /*convert=*/false))
    fail(Error::bad_tensor, "{} is written, but its array is read-only", name);
}

Stream Arrays::stream() const { return gpu_ ? PyTorch::find()->current_stream(*gpu_) : nullptr; }

Tensor Arrays::allocate(const BufferRequest& request) {
  const PyTorch& torch = *PyTorch::find();
  nb::object buffer = torch.allocator(request.type, request.shape, request.strides, gpu_)();
  nb::object& own = objects_[request.name];
  if (request.contents == BufferRequest::Contents::zeros) buffer.attr("zero_")();
  if (request.contents == BufferRequest::Contents::copy_of_given) {
    buffer.attr("copy_")(torch.is_tensor(own) ? own.attr("detach")()
                                              : nb::module_::import_("torch").attr("tensor")(own));
  }
  if (!own.is_valid()) own = buffer;
  return import(request.name, buffer);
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
  const nb::object on_host = PyTorch::find()->from_capsule(export_tensor<nb::no_framework>(tensor.to(Device::cpu)));
  return gpu_ ? on_host.attr("cuda")(*gpu_) : on_host;
}

}  // namespace weft::python
