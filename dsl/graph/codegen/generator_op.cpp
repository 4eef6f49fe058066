#include <fmt/ranges.h>
#include <weft/describe.h>
#include <weft/generator_op.h>

#include <algorithm>
#include <memory>
#include <mutex>

#include "dsl/graph/codegen/generator_shapes.h"
#include "dsl/graph/ir/attributes.h"
#include "dsl/graph/ir/node.h"
#include "dsl/kernel/algorithm/algorithm_state.h"
#include "dsl/kernel/algorithm/undefined_values.h"
#include "dsl/kernel/compile/generator_file.h"
#include "dsl/kernel/compile/reference.h"
#include "runtime/kernel/binding.h"
#include "runtime/support/diagnostic.h"
#include "runtime/support/fail.h"
#include "runtime/tensor/scalar.h"

namespace weft {
namespace graph {
namespace {

using Kind = Argument::Kind;

/// As the value of a GeneratorParam.
std::string param_text(const std::string& name, const Attribute& attribute) {
  if (const auto* text = std::get_if<std::string>(&attribute)) return *text;
  if (std::holds_alternative<Dims>(attribute) || std::holds_alternative<Tensor>(attribute)) {
    fail("the attribute {} must be a number, a bool or a string, but is {}", name, describe_attribute(attribute));
  }
  return describe_attribute(attribute);
}

Tensor scalar_for(const Argument& scalar, const Attributes& attrs) {
  const auto given = attrs.find(scalar.name);
  if (given == attrs.end()) {
    if (!scalar.default_value) fail("it needs the attribute {}", scalar.name);
    return make_scalar(scalar.type, *scalar.default_value);
  }
  std::optional<Tensor> value;
  if (const auto* flag = std::get_if<bool>(&given->second)) value = make_scalar(DType::boolean, *flag ? 1 : 0);
  if (const auto* real = std::get_if<double>(&given->second)) value = make_scalar(DType::f64, *real);
  if (const auto* whole = std::get_if<std::int64_t>(&given->second)) {
    *value.emplace(DType::i64, Shape()).data<std::int64_t>() = *whole;
  }
  if (value) value = convert_scalar(*value, scalar.type);
  if (!value) {
    fail("the attribute {} must be of type {}, but is {}", scalar.name, to_string(scalar.type),
         describe_attribute(given->second));
  }
  return *value;
}

/// Refuses tensors, as a node's inputs or outputs, that the generator's buffers of that kind cannot be.
void check_buffers(const Algorithm& algorithm, Kind kind, const Types& types) {
  const char* noun = kind == Kind::input ? "input" : "output";
  std::vector<Argument> buffers = signature(algorithm);
  std::erase_if(buffers, [&](const Argument& argument) { return argument.kind != kind; });
  if (buffers.size() != types.size()) {
    fail("the number of its {}s is {}, but the generator {} has {}", noun, types.size(), algorithm.name(),
         buffers.size());
  }
  for (std::size_t i = 0; i < types.size(); ++i) {
    if (buffers[i].type == types[i].type && buffers[i].dimensions.size() == types[i].shape.size()) continue;
    fail("the {} {} must be {} of rank {}, but is {}", noun, buffers[i].name, to_string(buffers[i].type),
         buffers[i].dimensions.size(), to_string(types[i]));
  }
}

/// Whether a buffer is an image is a guess from its Vars' names, on which the meaning of a graph must not depend.
Algorithm without_images(const Algorithm& algorithm) {
  auto state = std::make_shared<Algorithm::State>(algorithm.state());
  for (Argument& argument : state->signature) argument.is_image = false;
  state->fingerprint += " no images";  // A cached kernel's manifest holds its signature.
  return Algorithm(std::move(state));
}

class Definition {
 public:
  explicit Definition(GeneratorOp op) : op_(std::move(op)) {
    if (is_generator_file(op_.generator)) op_.generator = load_generator_file(op_.generator, op_.includes, op_.cxx);
    param_names_ = generator_param_names(op_.generator);
    for (const auto& [name, value] : op_.params) {
      if (std::ranges::count(param_names_, name) > 0) continue;
      throw Error(Error::bad_argument, fmt::format("the generator has no parameter {}", shown(name)),
                  suggest(name, param_names_, "parameters"));
    }
  }

  GeneratorCall bind(const Types& inputs, const Attributes& attrs, const Target& target) {
    GeneratorCall call{algorithm_for(inputs, attrs, target), {}, &op_.schedules};
    check_buffers(call.algorithm, Kind::input, inputs);
    std::vector<std::string> names = param_names_;
    for (const Argument& argument : signature(call.algorithm)) {
      if (argument.kind == Kind::scalar) call.scalars[names.emplace_back(argument.name)] = scalar_for(argument, attrs);
    }
    for (const auto& [name, attribute] : attrs) {
      if (op_.infer || std::ranges::count(names, name) > 0) continue;
      throw Error(Error::bad_argument, fmt::format("unknown attribute {}", shown(name)),
                  suggest(name, names, "attributes"));
    }
    return call;
  }

  Types infer(const Types& inputs, const Attributes& attrs) {
    const GeneratorCall call = bind(inputs, attrs, Target());
    Types outputs = op_.infer ? op_.infer(inputs, attrs) : implied_outputs(call, inputs);
    check_buffers(call.algorithm, Kind::output, outputs);
    return outputs;
  }

  void run(const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs, const Attributes& attrs) {
    Types types;
    for (const Tensor& input : inputs) types.push_back(type_of(input));
    const GeneratorCall call = bind(types, attrs, Target());
    Tensors arguments = call.scalars, results;
    auto input = inputs.begin();
    for (const Argument& argument : signature(call.algorithm)) {
      if (argument.kind == Kind::input) arguments[argument.name] = *input++;
      if (argument.kind != Kind::output) continue;
      const Tensor& output = outputs[results.size()];
      // The kernel allocates its own, since it may ask for other strides.
      arguments[argument.name] = shape_only(output.type(), output.shape());
      results[argument.name] = output;
    }
    for (const auto& [name, made] : reference_for(call.algorithm).run(arguments)) results.at(name).copy_from(made);
  }

 private:
  /// Passes check a node many times, and a generator takes milliseconds to run.
  Algorithm algorithm_for(const Types& inputs, const Attributes& attrs, const Target& target) {
    GeneratorOptions options{.target = target, .params = op_.params};
    for (const auto& [name, attribute] : attrs) {
      if (std::ranges::count(param_names_, name) > 0) options.params[name] = param_text(name, attribute);
    }
    std::string key = fmt::format("{} {} {}", target.halide(), target.arch(), options.params);
    for (const TensorType& input : inputs) key += fmt::format(" {} {}", to_string(input.type), input.shape.size());
    const std::lock_guard lock(mutex_);
    if (const auto known = algorithms_.find(key); known != algorithms_.end()) return known->second;

    if (!inputs.empty()) options.type = inputs[0].type;
    const std::vector<std::string> names = generator_input_names(op_.generator, options);
    for (std::size_t i = 0; i < std::min(names.size(), inputs.size()); ++i) {
      options.types[names[i]] = inputs[i].type;
      options.ranks[names[i]] = static_cast<int>(inputs[i].shape.size());
    }
    const Algorithm algorithm = with_externs(Algorithm(op_.generator, options));
    if (has_undefined_output(algorithm)) {
      throw Error(Error::bad_generator,
                  fmt::format("an output of the generator {} starts from undef", algorithm.name()),
                  "an op's outputs are new memory, so give every element a value");
    }
    return algorithms_.emplace(key, without_images(algorithm)).first->second;
  }

  Kernel reference_for(const Algorithm& algorithm) {
    const std::lock_guard lock(mutex_);
    const auto known = references_.find(&algorithm.state());
    if (known != references_.end()) return known->second;
    return references_.emplace(&algorithm.state(), compile_reference(algorithm)).first->second;
  }

  GeneratorOp op_;
  std::vector<std::string> param_names_;
  std::mutex mutex_;
  std::map<std::string, Algorithm> algorithms_;
  std::map<const Algorithm::State*, Kernel> references_;
};

}  // namespace
}  // namespace graph

void register_op(const std::string& name, GeneratorOp op) {
  using graph::Definition;
  std::shared_ptr<Definition> definition;
  try {
    definition = std::make_shared<Definition>(std::move(op));
  } catch (const Error& error) {
    throw error.within("cannot register the op " + graph::shown(name));
  }
  graph::register_compiled_op(
      name, {std::bind_front(&Definition::infer, definition), std::bind_front(&Definition::run, definition)},
      std::bind_front(&Definition::bind, definition));
}

}  // namespace weft
