#include "bench/harness/subject.h"

#include <weft/catalog.h>
#include <weft/describe.h>

#include <cstdlib>

#include "dsl/kernel/compile/reference.h"
#include "dsl/tools/measure/agreement.h"
#include "runtime/kernel/kernel_state.h"
#include "runtime/support/fail.h"

namespace weft::bench {
namespace {

Kernel compile_chosen_schedule(const Algorithm& algorithm, const Target& target, int interleaved_channels) {
  const char* setting = std::getenv("WEFT_BENCH_SCHEDULE");
  const std::string name = setting && *setting ? setting : "default";
  const ScheduleContext context = schedule_context(algorithm, target, {}, interleaved_channels);
  return compile(algorithm, find_schedule(algorithm.name(), name, context).file.evaluate(context), target);
}

Tensors joined(Tensors first, Tensors second) {
  first.merge(second);
  return first;
}

}  // namespace

Subject::Subject(const std::string& pipeline, const Size& size, const GeneratorOptions& options, Layout layout,
                 const Tensors& scalars)
    : algorithm_(pipeline, options),
      inputs_(joined(scalars, random_inputs(algorithm_, size))),
      kernel_(compile_chosen_schedule(algorithm_, options.target,
                                      layout == Layout::interleaved ? static_cast<int>(size.at(2)) : 0)),
      arguments_(kernel_.prepare(inputs_)) {
  for (const Argument& argument : signature(algorithm_)) {
    if (argument.kind == Argument::Kind::output) poison(arguments_.at(argument.name));
  }
  kernel_.launch(arguments_);
  if (kernel_.device() == Device::cuda) synchronize();
}

Sampler Subject::plain_copy() const {
  std::size_t bytes = 0;
  for (const auto& [name, tensor] : arguments_) bytes += tensor.bytes();
  return copy_sampler(bytes, kernel_.device());
}

void Subject::check_against_reference() const {
  for (const auto& [name, expected] : compile_reference(algorithm_).run(inputs_)) {
    check_against("the reference", arguments_.at(name), expected, manifest_of(kernel_).epsilon);
  }
}

void check_against(const std::string& peer, const Tensor& ours, const Tensor& theirs, double epsilon) {
  if (const auto mismatch = compare_tensors(ours, theirs, epsilon).mismatch) {
    fail("at [{}] Weft gives {}, and {} gives {}", fmt::join(mismatch->index, ", "), mismatch->actual, peer,
         mismatch->expected);
  }
}

}  // namespace weft::bench
