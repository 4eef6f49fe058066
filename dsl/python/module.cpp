#include "dsl/python/module.h"

#include <nanobind/stl/string.h>
#include <weft/device.h>
#include <weft/error.h>
#include <weft/memory.h>
#include <weft/progress.h>

#include <future>

#include "runtime/tensor/element_type.h"

namespace weft::python {
namespace {

void raise_in_python(const std::exception_ptr& thrown, void* /*payload*/) try {
  std::rethrow_exception(thrown);
} catch (const Error& error) {
  const nb::object type = nb::module_::import_("weft._error").attr("Error");
  const nb::object instance = type(text_to_python(error.what()), to_string(error.code()), text_to_python(error.cause()),
                                   text_to_python(error.hint()), text_to_python(to_string(error.span())));
  PyErr_SetObject(type.ptr(), instance.ptr());
}

}  // namespace

void run_long(const std::function<void()>& work, const std::function<void()>& stop) {
  std::future<void> done = std::async(std::launch::async, work);
  const auto ends_soon = [&] {
    const nb::gil_scoped_release released;
    return done.wait_for(std::chrono::milliseconds(50)) == std::future_status::ready;
  };
  while (!ends_soon()) {
    if (PyErr_CheckSignals() == 0) continue;
    const std::exception_ptr raised = std::make_exception_ptr(nb::python_error());
    {
      const nb::gil_scoped_release released;
      std::optional<Interruption> interruption;
      stop ? stop() : static_cast<void>(interruption.emplace());
      done.wait();
    }
    std::rethrow_exception(raised);
  }
  done.get();
}

void log_note(const std::string& text) {
  const nb::gil_scoped_acquire gil;
  nb::module_::import_("logging").attr("getLogger")("weft").attr("warning")("%s", text_to_python(text));
}

DType type_named(const std::string& name) {
  if (const std::optional<DType> type = parse_dtype(name)) return *type;
  if (const std::optional<DType> type = find_type(&ElementType::numpy, name)) return *type;
  throw Error(Error::bad_argument, "'" + name + "' is not a type", "the types are " + list_types(&ElementType::name));
}

nb::str text_to_python(const std::string& text) {
  return nb::steal<nb::str>(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
}

}  // namespace weft::python

NB_MODULE(_native, module) {
  using namespace weft::python;
  nb::set_leak_warnings(false);  // PyTorch's caches keep programs until the process ends.
  nb::register_exception_translator(raise_in_python);
  module.def("set_thread_count", weft::set_thread_count);
  module.def("thread_count", weft::thread_count);
  module.def("use_gpu", weft::use_gpu);
  module.def("release_idle_memory", weft::release_idle_memory, nb::call_guard<nb::gil_scoped_release>());
  bind_graphs(module);
  bind_callables(module);
  bind_tools(module);
  bind_tuning(module);
  bind_generators(module);
}
