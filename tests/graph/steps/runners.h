#pragma once

#include <weft/bundle.h>
#include <weft/bundle_tools.h>
#include <weft/dispatch.h>

#include "runtime/io/file.h"
#include "tests/support/steps/cases.h"

namespace weft::test {

inline GraphCall interpreted(const Graph& graph) {
  return [graph](const Tensors& inputs) { return interpret(graph, inputs); };
}

inline GraphRunner compiled_for(const std::string& target) {
  return [target](const Graph& graph) -> GraphCall {
    return std::bind_front(&Program::run, compile(graph, {.target = Target(target)}));
  };
}

inline GraphCall bundled(const Graph& graph) {
  const TempDir folder;
  write_bundle(graph, {GraphOptions()}, "steps", folder.path());
  return std::bind_front(&Kernel::run, load_bundle(folder.path()).kernel);
}

/// Compiles all that a bundle of the graph holds for CUDA, which needs no GPU.
inline void compile_for_cuda(const Graph& graph) {
  const TempDir folder;
  write_bundle(graph, {GraphOptions{.target = Target("cuda", "sm_80")}}, "steps", folder.path());
}

}  // namespace weft::test
