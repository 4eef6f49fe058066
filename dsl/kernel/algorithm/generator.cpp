#include "dsl/kernel/algorithm/generator.h"

#include <weft/describe.h>

#include <algorithm>
#include <regex>

#include "dsl/kernel/algorithm/byte_floats.h"
#include "dsl/kernel/algorithm/names.h"
#include "dsl/kernel/algorithm/registry.h"
#include "runtime/support/diagnostic.h"
#include "runtime/support/fail.h"

namespace weft {
namespace {

// Halide has no public way to list a generator's parameters. C++ lets an explicit instantiation name a private member,
// so the templates below use one to define these accessors as friends.
ir::GeneratorParamInfo& param_info(ir::GeneratorBase& generator);
std::string value_text(const ir::GeneratorParamBase& param);

/// What a generator declares of an input.
struct Declaration {
  std::string name;
  bool is_ranked = false;
  std::optional<int> count;  ///< An array's size, or -1 if the generator leaves it open.
  bool is_typed = true;
};
Declaration declaration_of(const ir::GIOBase& argument);

template <auto info, auto value, auto name_of, auto ranked, auto is_array, auto count, auto typed>
struct PrivateAccess {
  friend Declaration declaration_of(const ir::GIOBase& argument) {
    return {(argument.*name_of)(), (argument.*ranked)(),
            (argument.*is_array)() ? std::optional(argument.*count) : std::nullopt, (argument.*typed)()};
  }
  friend ir::GeneratorParamInfo& param_info(ir::GeneratorBase& generator) { return (generator.*info)(); }
  friend std::string value_text(const ir::GeneratorParamBase& param) { return (param.*value)(); }
};
template struct PrivateAccess<&ir::GeneratorBase::param_info, &ir::GeneratorParamBase::get_default_value,
                              &ir::GIOBase::name, &ir::GIOBase::dims_defined, &ir::GIOBase::is_array,
                              &ir::GIOBase::array_size_, &ir::GIOBase::gio_types_defined>;

std::pair<int, int> range_of(const ir::GeneratorParam_Arithmetic<int>& param);

template <auto lowest, auto highest>
struct RangeAccess {
  friend std::pair<int, int> range_of(const ir::GeneratorParam_Arithmetic<int>& param) {
    return {param.*lowest, param.*highest};
  }
};
template struct RangeAccess<&ir::GeneratorParam_Arithmetic<int>::min, &ir::GeneratorParam_Arithmetic<int>::max>;

Declaration declaration_of(ir::AbstractGenerator& generator, const std::string& input) {
  if (auto* base = dynamic_cast<ir::GeneratorBase*>(&generator)) {
    for (const ir::GIOBase* argument : param_info(*base).inputs()) {
      if (declaration_of(*argument).name == input) return declaration_of(*argument);
    }
  }
  const std::vector<ir::AbstractGenerator::ArgInfo> arguments = generator.arginfos();
  return {input, std::ranges::find(arguments, input, &ir::AbstractGenerator::ArgInfo::name)->dimensions >= 0};
}

/// The arguments that an input becomes: itself, or an array's `<name>_0`, `<name>_1`, ...
std::vector<std::string> elements_of(ir::AbstractGenerator& generator, const std::string& input) {
  const std::optional<int> count = declaration_of(generator, input).count;
  if (!count) return {input};
  if (*count < 0)
    throw Error(Error::bad_generator, fmt::format("{} is an array of no fixed size", input),
                fmt::format("give one with -D {}.size=2", input));
  std::vector<std::string> names(*count);
  for (int i = 0; i < *count; ++i) names[i] = fmt::format("{}_{}", input, i);
  return names;
}

std::vector<ir::GeneratorParamBase*> params_of(ir::AbstractGenerator& generator) {
  auto* base = dynamic_cast<ir::GeneratorBase*>(&generator);
  return base ? param_info(*base).generator_params() : std::vector<ir::GeneratorParamBase*>();
}

ir::AbstractGeneratorPtr create(const std::string& name, const Halide::GeneratorContext& context) {
  const auto lock = lock_generators();
  reserve_low_names();
  ir::AbstractGeneratorPtr generator;
  try {
    generator = ir::GeneratorRegistry::create(registered_key(name), context);
    if (generator) params_of(*generator);  // Listing the parameters makes Halide validate their names.
  } catch (const Halide::Error& error) {
    fail(Error::bad_generator, "{}: {}", generator_name(name), message_of(error));
  }
  if (!generator)
    throw Error(Error::bad_argument, fmt::format("there is no pipeline called '{}'", name),
                suggest(name, generator_names(), "pipelines"));
  return generator;
}

void set_params(ir::AbstractGenerator& generator, const GeneratorOptions& options) {
  for (const auto& [param, value] : options.params) {
    try {
      generator.set_generatorparam_value(param, value);
    } catch (const Halide::Error& error) {
      fail(Error::bad_argument, "{} cannot take {}={}: {}", generator.name(), param, value, message_of(error));
    }
  }
  // Halide does not enforce the range that a generator gives to a parameter.
  for (const ir::GeneratorParamBase* param : params_of(generator)) {
    const auto* integer = dynamic_cast<const ir::GeneratorParam_Arithmetic<int>*>(param);
    if (!integer || !options.params.contains(param->name())) continue;
    const auto [lowest, highest] = range_of(*integer);
    const int value = std::stoi(options.params.at(param->name()));
    if (value < lowest || value > highest) {
      fail(Error::bad_argument, "{} cannot take {}={}: it must be from {} to {}", generator.name(), param->name(),
           value, lowest, highest);
    }
  }
}

void set_type(ir::AbstractGenerator& generator, const GeneratorOptions& options, const std::string& argument) {
  const auto given = options.types.find(options.types.contains(argument) ? argument : argument + "_0");
  const Halide::Type type = halide_type(given == options.types.end() ? options.type : given->second);
  if (auto* base = dynamic_cast<ir::GeneratorBase*>(&generator); base && is_byte_float(type)) {
    // Halide's parameters have no name for it.
    const auto set = [&](ir::GIOBase* each) {
      if (declaration_of(*each).name == argument) each->set_type(type);
    };
    std::ranges::for_each(param_info(*base).inputs(), set);
    std::ranges::for_each(param_info(*base).outputs(), set);
    return;
  }
  generator.set_generatorparam_value(argument + ".type", type.is_bool() ? "bool" : text_of(type));
}

/// Creates a generator and sets its parameters. Its configure() may either set the inputs' types or read them, so the
/// types are set beforehand only if configure() fails without them.
ir::AbstractGeneratorPtr create(const std::string& name, const Halide::GeneratorContext& context,
                                const GeneratorOptions& options) {
  ir::AbstractGeneratorPtr generator = create(name, context);
  set_params(*generator, options);
  try {
    generator->arginfos();
    return generator;
  } catch (...) {  // The second attempt reports it.
    generator = create(name, context);
  }
  set_params(*generator, options);
  if (auto* base = dynamic_cast<ir::GeneratorBase*>(generator.get())) {
    for (const ir::GIOBase* input : param_info(*base).inputs()) {
      if (!declaration_of(*input).is_typed) set_type(*generator, options, declaration_of(*input).name);
    }
  }
  return generator;
}

/// The rank to try for inputs that have none, and whether to set the outputs' types too. See `run_generator`.
struct Guess {
  int rank;
  bool type_outputs;
};

void close_open_arguments(ir::AbstractGenerator& generator, const GeneratorOptions& options, const Guess& guess) {
  for (const ir::AbstractGenerator::ArgInfo& argument : generator.arginfos()) {
    const bool input = argument.dir == ir::ArgInfoDirection::Input;
    const std::string first = options.types.contains(argument.name) ? argument.name : argument.name + "_0";
    if (argument.types.empty() && (input || guess.type_outputs)) set_type(generator, options, argument.name);
    if (input && argument.kind != ir::ArgInfoKind::Scalar && !declaration_of(generator, argument.name).is_ranked) {
      const auto given = options.ranks.find(options.ranks.contains(argument.name) ? argument.name : first);
      const int rank = given == options.ranks.end() ? guess.rank : given->second;
      generator.set_generatorparam_value(argument.name + ".dim", std::to_string(rank));
    }
  }
}

/// Drops the specializations of an update whose branches differ by an rfactor, since they define no single algorithm.
void drop_factored_specializations(GeneratorRun& run) {
  for (const ir::Function& func : reachable_funcs(run.graph.outputs)) {
    for (ir::Definition update : func.updates()) {
      const auto differs = [&](const ir::Definition& branch) {
        return !std::ranges::equal(branch.values(), update.values(),
                                   [](const Expr& a, const Expr& b) { return a.same_as(b); });
      };
      if (std::ranges::none_of(branches_of(update), differs)) continue;
      update.specializations().clear();
      run.left_out.push_back(
          fmt::format("the specializations of an update of {}, since they differ by an rfactor", stem_of(func.name())));
    }
  }
}

GeneratorRun build(ir::AbstractGenerator& generator) {
  GeneratorRun run;
  const auto lock = lock_generators();
  ir::reset_random_counters();  // So that every run draws the same numbers.
  run.graph.requirements = generator.build_pipeline().requirements();
  for (const ir::AbstractGenerator::ArgInfo& argument : generator.arginfos()) {
    if (argument.dir == ir::ArgInfoDirection::Input) {
      std::ranges::copy(generator.input_parameter(argument.name), std::back_inserter(run.graph.inputs));
      continue;
    }
    const std::vector<Halide::Func> funcs = generator.output_func(argument.name);
    for (std::size_t i = 0; i < funcs.size(); ++i) {
      run.graph.outputs.push_back(funcs[i].function());
      run.output_names[funcs[i].name()] = funcs.size() == 1 ? argument.name : fmt::format("{}_{}", argument.name, i);
    }
  }
  drop_factored_specializations(run);
  run.graph.funcs = reachable_funcs(run.graph.outputs);
  for (const ir::GeneratorParamBase* param : params_of(generator)) {
    const bool users_own = param->name().find('.') == std::string::npos && param->name() != "target" &&
                           param->name() != "autoscheduler" &&
                           !dynamic_cast<const ir::GeneratorParamImpl<Halide::LoopLevel>*>(param);
    if (!users_own) continue;
    // Halide prints an enumerator with its C++ type, but -D takes the bare name.
    const std::string value = value_text(*param);
    run.params[param->name()] = value.starts_with("Enum_") ? value.substr(value.find("::") + 2) : value;
  }
  return run;
}

}  // namespace

std::vector<std::string> generator_param_names(const std::string& generator) {
  const ir::AbstractGeneratorPtr instance = create(generator, Halide::GeneratorContext(Halide::get_host_target()));
  std::vector<std::string> names;
  for (const ir::GeneratorParamBase* param : params_of(*instance)) {
    if (param->name() != "target" && param->name() != "autoscheduler") names.push_back(param->name());
  }
  return names;
}

std::vector<std::string> generator_input_names(const std::string& generator, const GeneratorOptions& options,
                                               Argument::Kind kind) {
  const ir::AbstractGeneratorPtr instance =
      create(generator, Halide::GeneratorContext(halide_target(options.target)), options);
  std::vector<std::string> names;
  try {
    for (const ir::AbstractGenerator::ArgInfo& argument : instance->arginfos()) {
      const Argument::Kind own =
          argument.kind == ir::ArgInfoKind::Scalar ? Argument::Kind::scalar : Argument::Kind::input;
      if (argument.dir == ir::ArgInfoDirection::Input && own == kind)
        std::ranges::copy(elements_of(*instance, argument.name), std::back_inserter(names));
    }
  } catch (const Halide::Error& error) {
    fail(Error::bad_generator, "{}: {}", generator_name(generator), message_of(error));
  }
  return names;
}

GeneratorRun run_generator(const std::string& name, const GeneratorOptions& options, bool expect_autoscheduler) {
  const Halide::GeneratorContext context(halide_target(options.target),
                                         Halide::AutoschedulerParams(expect_autoscheduler ? "Weft" : ""));
  std::string first_failure;
  for (const Guess& guess : {Guess{2, false}, Guess{3, false}, Guess{1, false}, Guess{4, false}, Guess{2, true},
                             Guess{3, true}, Guess{1, true}, Guess{4, true}}) {
    const ir::AbstractGeneratorPtr generator = create(name, context, options);
    try {
      close_open_arguments(*generator, options, guess);
      return build(*generator);
    } catch (const Halide::Error& error) {
      if (first_failure.empty()) first_failure = message_of(error);
    } catch (const std::exception& error) {
      if (first_failure.empty()) first_failure = error.what();
    }
  }
  if (first_failure.find("FloatImm must be") != std::string::npos) {
    throw Error(Error::bad_generator,
                fmt::format("{}: Halide cannot make a constant of an 8-bit float", generator_name(name)),
                "cast the value to float before it meets a number, as in cast<float>(a(x)) * 2");
  }
  // Strip the `$n` suffixes that make Halide's names unique, which the generator's author never wrote.
  fail(Error::bad_generator, "{}: {}", generator_name(name),
       std::regex_replace(first_failure, std::regex(R"(\$[0-9]+\b)"), ""));
}

}  // namespace weft
