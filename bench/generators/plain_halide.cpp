#include "bench/generators/plain_halide.h"

#include <weft/device.h>
#include <weft/run_program.h>

#include "dsl/kernel/algorithm/algorithm_state.h"
#include "dsl/kernel/algorithm/generator.h"
#include "runtime/io/file.h"
#include "runtime/kernel/entry_call.h"
#include "runtime/kernel/kernel_state.h"
#include "runtime/kernel/layout.h"
#include "runtime/kernel/library.h"
#include "runtime/support/fail.h"

namespace weft::bench {

std::function<void(const Tensors&)> compile_with_plain_halide(const Algorithm& algorithm, const Kernel& like,
                                                              Runtime runtime) {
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
  Halide::Pipeline(std::vector<Halide::Func>(graph.outputs.begin(), graph.outputs.end()), graph.requirements)
      .compile_to_object(object, arguments, "plain", target);
  std::vector<std::string> command = {"c++", "-shared", "-Wl,-Bsymbolic,--gc-sections,--exclude-libs,ALL",
                                      "-o",  shared,    object};
  if (!state.extern_archive.empty()) command.push_back(state.extern_archive);
  command.insert(command.end(), state.libraries.begin(), state.libraries.end());
  const ProgramResult link = run_program(command);
  if (!link.succeeded) fail("cannot link plain Halide's code: {}", link.output);

  const Library& library = *new Library(shared);  // Its threads run until the process ends.
  if (runtime == Runtime::halide)
    reinterpret_cast<int (*)(int)>(library.symbol("halide_set_num_threads"))(thread_count());
  return [entry = reinterpret_cast<Entry>(library.symbol("plain_argv")), like](const Tensors& tensors) {
    const Labels no_labels;
    CallBinding binding(manifest_of(like).signature, tensors, no_labels);
    check_layout(binding, {});
    const CallResult result = call_entry(entry, GpuApi::none, binding, nullptr);
    if (result.code != 0) fail("plain Halide's code failed with {}: {}", result.code, result.message);
  };
}

}  // namespace weft::bench
