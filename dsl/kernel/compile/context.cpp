#include <weft/compile.h>

#include <regex>

#include "dsl/kernel/algorithm/algorithm_state.h"

namespace weft {
namespace {

std::set<std::string> features_of(const Target& target) {
  using Halide::Target;
  const Target halide = halide_target(target);
  std::set<std::string> features;
  if (target.api() == weft::Target::Api::cpu) features = {"cpu"};
  if (target.api() == weft::Target::Api::opencl) features = {"gpu", "opencl"};
  if (target.api() == weft::Target::Api::cuda) {
    features = {"gpu", "cuda", target.arch()};
    // A plain architecture holds on all later ones too.
    for (int level = 70; level <= target.compute_capability(); ++level) features.insert("sm_" + std::to_string(level));
  }
  if (halide.arch == Target::ARM) features.insert("arm");
  if (halide.arch == Target::X86) {
    features.insert("x86");
    const bool avx512 = halide.natural_vector_size<float>() == 16;
    if (avx512) features.insert("avx512");
    if (avx512 || halide.has_feature(Target::AVX2)) features.insert("avx2");
  }
  return features;
}

}  // namespace

ScheduleContext schedule_context(const Algorithm& algorithm, const Target& target,
                                 const std::map<std::string, std::string>& params) {
  const Algorithm::State& state = algorithm.state();
  ScheduleContext context{.features = features_of(target),
                          .vector_bytes = halide_target(target).natural_vector_size<std::uint8_t>(),
                          .params = params};
  // The pipeline's type is that of its first buffer.
  const auto first =
      std::ranges::find_if(state.signature, [](const Argument& a) { return a.kind != Argument::Kind::scalar; });
  context.features.insert(to_string(first->type));

  static const std::regex literal(R"(true|false|-?[0-9][0-9.e+-]*f?)");
  for (const auto& [name, value] : state.params) {
    if (std::regex_match(value, literal)) context.constants[name] = value;
  }
  for (const ir::Function& func : state.graph.funcs) {
    // Funcs and Vars keep their names, whatever a GeneratorParam is called.
    context.constants.erase(func.name());
    for (const std::string& var : func.args()) context.constants.erase(var);
    for (const ir::Definition& update : func.updates()) {
      for (const ir::ReductionVariable& rvar : update.schedule().rvars())
        context.constants.erase(spelling(rvar.var, func));
    }
    if (!func.name().ends_with("_0")) continue;
    const std::string family = func.name().substr(0, func.name().size() - 2);
    int size = 0;
    while (state.graph.find(family + "_" + std::to_string(size))) ++size;
    context.constants[family + ".size"] = std::to_string(size);
  }
  return context;
}

}  // namespace weft
