#pragma once

#include <Halide.h>

#include <memory>
#include <string>

namespace weft::ops {

/// Registers a built-in generator. A program's own generator of that name takes its place, where Halide's macro would
/// clash with it.
template <class Generator>
struct Builtin : Halide::Internal::RegisterGenerator {
  explicit Builtin(const char* name)
      : RegisterGenerator(
            std::string(name).append("_weft_builtin").c_str(), [name](const Halide::GeneratorContext& context) {
              return std::unique_ptr<Halide::Internal::AbstractGenerator>(Generator::create(context, name, name));
            }) {}
};

}  // namespace weft::ops
