#include "bench/generators/plain_halide.h"

#include <weft/device.h>
#include <weft/run_program.h>

#include <deque>
#include <memory>

#include "dsl/kernel/algorithm/algorithm_state.h"
#include "dsl/kernel/algorithm/generator.h"
#include "runtime/io/file.h"
#include "runtime/kernel/entry_call.h"
#include "runtime/kernel/kernel_state.h"
#include "runtime/kernel/layout.h"
#include "runtime/kernel/library.h"
#include "runtime/support/fail.h"

namespace weft::bench {
namespace {

/// Compiles and loads the entry `plain`. The library is never unloaded, since its threads run until the process ends.
const Library& build(const Algorithm& algorithm, Runtime runtime) {
  const Algorithm::State& state = algorithm.state();
  const FuncGraph graph = run_generator(state.generator, state.options, /*expect_autoscheduler=*/false).graph;
  std::vector<Halide::Argument> arguments;
  arguments.reserve(graph.inputs.size());
  for (const Halide::Parameter& input : graph.inputs) {
    arguments.emplace_back(input.name(),
                           input.is_buffer() ? Halide::Argument::InputBuffer : Halide::Argument::InputScalar,
                           input.type(), input.dimensions(), input.get_argument_estimates());
  }
  Halide::Target target = halide_target(state.options.target).with_feature(Halide::Target::UserContext);
  target.set_feature(Halide::Target::NoRuntime, runtime == Runtime::weft);

  const TempDir folder;
  const std::string object = folder.path() / "plain.o", shared = folder.path() / "plain.so";
  Halide::Pipeline pipeline(std::vector<Halide::Func>(graph.outputs.begin(), graph.outputs.end()), graph.requirements);
  Halide::Module module = pipeline.compile_to_module(arguments, "plain", target);
  for (ir::LoweredFunc& function : module.functions()) function.name_mangling = Halide::NameMangling::C;
  module.compile({{Halide::OutputFileType::object, object}});
  std::vector<std::string> command = {"c++", "-shared", "-Wl,-Bsymbolic,--gc-sections,--exclude-libs,ALL",
                                      "-o",  shared,    object};
  if (!state.extern_archive.empty()) command.push_back(state.extern_archive);
  command.insert(command.end(), state.libraries.begin(), state.libraries.end());
  const ProgramResult link = run_program(command);
  if (!link.succeeded) fail("cannot link plain Halide's code: {}", link.output);

  return *new Library(shared);
}

/// Halide's own runtime has a GPU context of its own, so it is given host memory. It copies that once if Weft's
/// arguments are on the GPU, and otherwise in each launch, as Weft does.
class OwnRuntimeCall {
 public:
  OwnRuntimeCall(const Library& library, const CallBinding& binding, bool copies_each_time)
      : library_(library), copies_each_time_(copies_each_time) {
    call("halide_set_num_threads", thread_count());
    call("halide_reuse_device_allocations", no_context_, true);
    pointers_.push_back(static_cast<void*>(&no_context_));
    for (const BoundArgument& bound : binding.arguments()) {
      Staged& staged = arguments_.emplace_back(Staged{*bound.tensor, bound.tensor->to(Device::cpu), {}});
      if (bound.is(Argument::Kind::scalar)) {
        pointers_.push_back(staged.host.data());
        continue;
      }
      std::vector<halide_dimension_t> dimensions;
      dimensions.reserve(bound.count());
      for (const BoundDimension& d : bound.dimensions) dimensions.emplace_back(*d.min, *d.extent, *d.stride);
      staged.buffer = Halide::Runtime::Buffer<>(buffer_type(staged.host.type()), staged.host.data(), dimensions);
      staged.buffer.set_host_dirty();
      pointers_.push_back(staged.buffer.raw_buffer());
      (bound.is(Argument::Kind::output) ? outputs_ : inputs_).push_back(&staged);
    }
  }

  void launch() {
    if (copies_each_time_) {
      for (Staged* input : inputs_) input->buffer.set_host_dirty();
    }
    if (const int code = call("plain_argv", pointers_.data())) fail("plain Halide's code failed with {}", code);
    if (copies_each_time_) deliver();
  }
  void wait() { outputs_.back()->buffer.device_sync(); }
  void deliver() {
    for (Staged* output : outputs_) {
      output->buffer.copy_to_host();
      if (output->given.device() != Device::cpu) output->given.copy_from(output->host);
    }
  }

 private:
  struct Staged {
    Tensor given;
    Tensor host;
    Halide::Runtime::Buffer<> buffer;
  };

  template <class... Arguments>
  int call(const char* name, Arguments... arguments) const {
    return reinterpret_cast<int (*)(Arguments...)>(library_.symbol(name))(arguments...);
  }

  const Library& library_;
  bool copies_each_time_;
  void* no_context_ = nullptr;
  std::deque<Staged> arguments_;
  std::vector<Staged*> inputs_, outputs_;
  std::vector<void*> pointers_;
};

}  // namespace

Side compile_with_plain_halide(const Algorithm& algorithm, const Kernel& like, const Tensors& arguments,
                               Runtime runtime) {
  static const Labels no_labels;
  const Library& library = build(algorithm, runtime);
  if (runtime == Runtime::halide) {
    CallBinding binding(manifest_of(like).signature, arguments, no_labels);
    check_layout(binding, {like.device()});
    const bool is_for_gpu = algorithm.state().options.target.api() != Target::Api::cpu;
    const auto call = std::make_shared<OwnRuntimeCall>(library, binding, is_for_gpu && like.device() == Device::cpu);
    return {[=] { call->launch(); }, [=] { call->wait(); }, [=] { call->deliver(); }};
  }
  const auto entry = reinterpret_cast<Entry>(library.symbol("plain_argv"));
  return {[=] {
    CallBinding binding(manifest_of(like).signature, arguments, no_labels);
    check_layout(binding, {});
    const CallResult result = call_entry(entry, GpuApi::none, binding, nullptr);
    if (result.code != 0) fail("plain Halide's code failed with {}: {}", result.code, result.message);
  }};
}

}  // namespace weft::bench
