#pragma once

// Describes a generator and its algorithm without Halide's types.

#include <weft/algorithm.h>
#include <weft/signature.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace weft {

/// The names of a generator's GeneratorParams, including implicit ones such as `input.type`.
std::vector<std::string> generator_param_names(const std::string& generator);

/// The names of its input buffers, or of its scalars, which are known before their types are.
std::vector<std::string> generator_input_names(const std::string& generator, const GeneratorOptions& options,
                                               Argument::Kind kind = Argument::Kind::input);

const Signature& signature(const Algorithm& algorithm);

/// Each GeneratorParam's value.
const std::map<std::string, std::string>& generator_params(const Algorithm& algorithm);

struct FuncDescription {
  std::string name;
  std::vector<std::string> vars;                  ///< Innermost first.
  std::vector<std::vector<std::string>> updates;  ///< The loops of each.
  std::vector<std::string> calls;                 ///< The Funcs and inputs that it reads.
  bool is_output = false;
  std::optional<std::string> given_name;  ///< The generator's name for a renamed Func, empty if it gave none.
};

/// Lists the Funcs, producers first. The wrapper Funcs that Halide makes for inputs are left out.
std::vector<FuncDescription> describe_funcs(const Algorithm& algorithm);

}  // namespace weft
