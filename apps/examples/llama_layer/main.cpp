// Writes the traced Llama layer as a graph file, with seeded weights beside it.

#include <weft/error.h>

#include <cstdio>
#include <string_view>

#include "apps/examples/llama_layer/llama_layer.h"
#include "apps/exit_status.h"

namespace {

constexpr const char* usage = R"(usage: weft-llama-layer GRAPH.json [f64|f32|f16|bf16]

Writes one Llama layer as a graph file, with seeded weights beside it.

Example:
  weft-llama-layer layer.json bf16
)";

int run(int argc, char** argv) {
  if (argc == 2 && (argv[1] == std::string_view("--help") || argv[1] == std::string_view("-h"))) {
    std::fputs(usage, stdout);
    return 0;
  }
  const std::optional<weft::DType> type = weft::parse_dtype(argc == 3 ? argv[2] : "f32");
  if (argc < 2 || argc > 3 || argv[1][0] == '-' || !type || !weft::is_float(*type)) {
    std::fputs(usage, stderr);
    return static_cast<int>(weft::Error::Kind::bad_input);
  }
  const weft::llama::Config config{.type = *type};
  weft::write_graph(argv[1], weft::llama::trace_layer(config, weft::llama::random_weights(config, /*seed=*/1)));
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  return weft::cli::exit_status_of([&] { return run(argc, argv); });
}
