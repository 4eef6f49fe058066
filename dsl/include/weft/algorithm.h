#pragma once

#include <weft/target.h>
#include <weft/tensor.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

namespace weft {

struct GeneratorOptions {
  /// What the generator sees as `get_target()`.
  Target target;
  /// For inputs whose type or rank the generator leaves open: by name, and otherwise `type`.
  std::map<std::string, DType> types;
  std::map<std::string, int> ranks;
  DType type = DType::f32;
  /// Values for GeneratorParams.
  std::map<std::string, std::string> params;
};

/// A generator's Funcs and arguments, with no schedule. Immutable, and cheap to copy.
class Algorithm {
 public:
  /// Runs a generator that was registered with HALIDE_REGISTER_GENERATOR.
  explicit Algorithm(const std::string& generator, const GeneratorOptions& options = {});

  const std::string& name() const;

  /// For Weft's own use.
  struct State;
  explicit Algorithm(std::shared_ptr<const State> state) : state_(std::move(state)) {}
  const State& state() const { return *state_; }

 private:
  std::shared_ptr<const State> state_;
};

/// The generators that are registered in this process.
std::vector<std::string> generator_names();

}  // namespace weft
