#include <fmt/ranges.h>
#include <weft/compile.h>

#include <regex>

#include "dsl/kernel/algorithm/algorithm_state.h"
#include "dsl/kernel/schedule/term.h"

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

void describe(ScheduleContext& context, const std::string& name, const std::vector<Halide::Type>& types, int rank) {
  context.properties[name + ".dimensions"] = std::to_string(rank);
  std::vector<std::string> names;
  for (const Halide::Type& type : types) {
    if (const std::optional<DType> known = dtype_of(type)) names.push_back(to_string(*known));
  }
  if (names.size() != types.size()) return;
  context.properties[name + ".types"] = fmt::format("{{{}}}", fmt::join(names, ", "));
  if (names.size() == 1) context.properties[name + ".type"] = names[0];
}

void describe(ScheduleContext& context, const std::string& name, const ir::Function& func) {
  describe(context, name, func.output_types(), func.dimensions());
  std::vector<Term> vars;
  std::ranges::transform(func.args(), std::back_inserter(vars), name_term);
  context.properties[name + ".args"] = to_string(list_term(vars));
  context.properties[name + ".num_update_definitions"] = std::to_string(func.updates().size());
  context.properties[name + ".has_update_definition"] = func.has_update_definition() ? "true" : "false";
}

}  // namespace

ScheduleContext schedule_context(const Algorithm& algorithm, const Target& target,
                                 const std::map<std::string, std::string>& params, int interleaved_channels) {
  const Algorithm::State& state = algorithm.state();
  ScheduleContext context{.features = features_of(target),
                          .vector_bytes = halide_target(target).natural_vector_size<std::uint8_t>(),
                          .params = params,
                          .target = target.halide(),
                          .interleaved_channels = interleaved_channels};
  if (interleaved_channels > 0) context.features.insert("interleaved");
  // The pipeline's type is that of its first buffer.
  const auto first =
      std::ranges::find_if(state.signature, [](const Argument& a) { return a.kind != Argument::Kind::scalar; });
  context.features.insert(to_string(first->type));

  static const std::regex literal(R"(true|false|-?[0-9][0-9.e+-]*f?)"), word(R"re("?([A-Za-z_][\w-]*)"?)re");
  for (const auto& [name, value] : state.params) {
    constexpr std::size_t longest = 200;  // std::regex recurses for each character.
    if (value.size() > longest) continue;
    if (std::regex_match(value, literal)) {
      context.constants[name] = value;
    } else if (std::smatch match; std::regex_match(value, match, word)) {
      context.constants[name] = '"' + match.str(1) + '"';  // An enumerator or a string.
    }
  }
  for (const Halide::Parameter& input : state.graph.inputs)
    describe(context, input.name(), {input.type()}, input.dimensions());
  for (const auto& [alias, output] : state.aliases) describe(context, alias, *state.graph.find(output));
  for (const ir::Function& func : state.graph.funcs) {
    const Halide::Parameter* input = input_read_by(func);
    describe(context, input ? input->name() : func.name(), func);
    // Funcs and Vars keep their names, whatever a GeneratorParam is called.
    context.constants.erase(func.name());
    for (const std::string& var : func.args()) context.constants.erase(var);
    for (const ir::Definition& update : func.updates()) {
      std::vector<Term> rvars;
      for (const ir::ReductionVariable& rvar : update.schedule().rvars())
        context.constants.erase(rvars.emplace_back(name_term(spelling(rvar.var, func))).text);
      if (rvars.empty()) continue;
      const std::string domain = rvars[0].text.substr(0, rvars[0].text.find('.'));
      context.properties[domain + ".rvars"] = to_string(list_term(rvars));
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
