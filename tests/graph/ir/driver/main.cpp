// The interpreter as a program, for check_against_torch.py. With no arguments it lists the ops. Given a folder, it runs
// each CASE.json there on CASE.in.safetensors, and writes CASE.out.safetensors or else CASE.error.

#include <fmt/ranges.h>
#include <weft/error.h>
#include <weft/graph.h>
#include <weft/tensor_io.h>

#include "dsl/graph/ops/registry.h"
#include "runtime/io/file.h"

namespace {

void run_case(const std::filesystem::path& path) {
  const auto beside = [&](const char* extension) { return std::filesystem::path(path).replace_extension(extension); };
  try {
    const weft::Graph graph = weft::read_graph(path);
    weft::Tensors inputs;
    for (const weft::GraphInput& input : graph.parts().inputs) {
      inputs[input.name] = weft::read_tensor(beside(".in.safetensors"), input.name);
    }
    std::vector<weft::TensorFile> files;
    for (const auto& [name, tensor] : weft::interpret(graph, inputs)) {
      files.push_back({beside(".out.safetensors"), name, tensor});
    }
    weft::write_tensors(files);
  } catch (const weft::Error& error) {
    weft::write_file(beside(".error"), error.what());
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) {
    fmt::print("{}\n", fmt::join(weft::graph::builtin_op_names(), "\n"));
    return 0;
  }
  for (const auto& entry : std::filesystem::directory_iterator(argv[1])) {
    if (entry.path().extension() == ".json") run_case(entry.path());
  }
}
