// Puts a generator that is written in Halide's Python into Halide's registry, where Weft finds it as it does any other.

#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "dsl/kernel/algorithm/ir.h"
#include "dsl/kernel/algorithm/registry.h"
#include "dsl/python/module.h"
#include "runtime/support/fail.h"

namespace weft::python {
namespace {

/// The C++ object inside one of Halide's Python objects, by pybind11's protocol for other binding libraries. Both
/// modules use the process's one libHalide.
template <class T>
T unwrap(nb::handle object) {
  const nb::capsule type(&typeid(T), typeid(std::type_info).name());
  const nb::object pointer = object.attr("_pybind11_conduit_v1_")(
      nb::bytes("system_libstdcpp_gxx_abi_1xxx_use_cxx11_abi_1"), type, nb::bytes("raw_pointer_ephemeral"));
  if (pointer.is_none())
    fail(Error::missing_dependency, "the package halide is not a build that Weft can share objects with");
  return *static_cast<T*>(nb::borrow<nb::capsule>(pointer).data());
}

/// Forwards to `weft._generators.Instance`. Weft calls it without the GIL.
class PythonGenerator : public ir::AbstractGenerator {
 public:
  PythonGenerator(nb::handle factory, std::string name, const Halide::GeneratorContext& context)
      : name_(std::move(name)), context_(context) {
    in_python([&] { instance_ = factory(context.target().to_string(), context.autoscheduler_params().name); });
  }
  PythonGenerator(const PythonGenerator&) = delete;
  PythonGenerator& operator=(const PythonGenerator&) = delete;
  ~PythonGenerator() override {
    const nb::gil_scoped_acquire gil;
    instance_.reset();
  }

  std::string name() override { return name_; }
  Halide::GeneratorContext context() const override { return context_; }
  bool allow_out_of_order_inputs_and_outputs() const override { return true; }

  std::vector<ArgInfo> arginfos() override {
    return in_python([&] {
      std::vector<ArgInfo> arguments;
      for (const nb::handle argument : instance_.attr("arguments")()) arguments.push_back(unwrap<ArgInfo>(argument));
      return arguments;
    });
  }

  void set_generatorparam_value(const std::string& name, const std::string& value) override {
    in_python([&] { instance_.attr("set")(name, value); });
  }

  Halide::Pipeline build_pipeline() override {
    return in_python([&] { return unwrap<Halide::Pipeline>(instance_.attr("build")()); });
  }

  std::vector<Halide::Parameter> input_parameter(const std::string& name) override {
    return {in_python([&] { return unwrap<Halide::Parameter>(instance_.attr("parameter")(name)); })};
  }

  std::vector<Halide::Func> output_func(const std::string& name) override {
    return {in_python([&] { return unwrap<Halide::Func>(instance_.attr("func")(name)); })};
  }

  // Weft uses none of these.
  void set_generatorparam_value(const std::string& /*name*/, const Halide::LoopLevel& /*level*/) override { refuse(); }
  void bind_input(const std::string& /*name*/, const std::vector<Halide::Parameter>& /*values*/) override { refuse(); }
  void bind_input(const std::string& /*name*/, const std::vector<Halide::Func>& /*values*/) override { refuse(); }
  void bind_input(const std::string& /*name*/, const std::vector<Expr>& /*values*/) override { refuse(); }
  bool emit_cpp_stub(const std::string& /*path*/) override { return false; }
  bool emit_hlpipe(const std::string& /*path*/) override { return false; }

 private:
  [[noreturn]] void refuse() const { fail_internal("the Python generator {} was used as a stub", name_); }

  template <class Call>
  static auto in_python(const Call& call) -> decltype(call()) {
    const nb::gil_scoped_acquire gil;
    try {
      return call();
    } catch (const nb::python_error& error) {
      throw Error(Error::bad_generator, error.what());
    }
  }

  std::string name_;
  Halide::GeneratorContext context_;
  nb::object instance_;
};

/// Returns the name by which a Workload finds it. The registry keeps the factory for good.
std::string register_generator(const std::string& name, nb::object factory) {
  static int registered = 0;
  const std::string tag = "python" + std::to_string(registered++);
  const nb::handle kept = factory.release();
  const nb::gil_scoped_release released;
  return adopt_generators(tag,
                          [&] {
                            ir::GeneratorRegistry::register_factory(name, [=](const Halide::GeneratorContext& context) {
                              return std::make_unique<PythonGenerator>(kept, name, context);
                            });
                          })
      .front();
}

}  // namespace

void bind_generators(nb::module_& module) { module.def("register_generator", register_generator); }

}  // namespace weft::python
