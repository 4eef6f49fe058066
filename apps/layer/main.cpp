// Runs one Llama-style layer stage by stage, and prints each stage's time.

#include <fmt/ranges.h>
#include <weft/argument_files.h>
#include <weft/error.h>
#include <weft/memory.h>
#include <weft/report.h>
#include <weft/size.h>
#include <weft/tensor_io.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "apps/examples/llama_layer/llama_layer.h"
#include "apps/exit_status.h"
#include "apps/layer/layer.h"

namespace weft::layer {
namespace {

struct Flags {
  std::string archive, output, size, type, target = "cpu";
  std::vector<std::string> inputs, schedules;
  std::int64_t head_size = 0, kv_heads = 0;
  int threads = 0;
  bool json = false;
};

/// What --type says, or else `usual`.
DType chosen_type(const Flags& flags, DType usual) {
  const std::optional<DType> type = flags.type.empty() ? usual : parse_dtype(flags.type);
  if (!type) throw Error(Error::bad_argument, fmt::format("'{}' is not a type", flags.type), "use f32, f16 or bf16");
  return *type;
}

/// Each tensor may fit in memory where all of them together do not.
void check_memory(const Size& size, DType type) {
  const auto tokens = static_cast<double>(size[0]), width = static_cast<double>(size[1]),
             hidden = static_cast<double>(size[2]);
  const double bytes =
      (width * (2 * width + 3 * hidden) + tokens * (8 * width + hidden)) * static_cast<double>(size_of(type));
  const auto memory = static_cast<double>(physical_memory());
  if (bytes <= memory) return;
  throw Error(fmt::format("a layer of {} takes over {}, and this machine has {}", format_size(size),
                          format_bytes(bytes), format_bytes(memory)));
}

Tensors random_tensors(const Flags& flags, std::int64_t head_size) {
  const Size size = parse_size(flags.size);
  if (size.size() != 3)
    throw Error(Error::bad_argument, fmt::format("the size {} does not fit a layer", flags.size),
                "write TOKENSxWIDTHxHIDDEN");
  if (size[1] % head_size != 0) {
    throw Error(Error::bad_argument,
                fmt::format("the width {} is not a multiple of the head size {}", size[1], head_size),
                "give another with --head-size");
  }
  const std::int64_t heads = size[1] / head_size;
  const llama::Config config{.width = size[1],
                             .query_heads = heads,
                             .kv_groups = flags.kv_heads > 0 ? flags.kv_heads : heads,
                             .head_size = head_size,
                             .ffn = size[2],
                             .type = chosen_type(flags, DType::f32)};
  if (heads % config.kv_groups != 0)
    throw Error(fmt::format("--kv-heads {} does not divide the {} query heads", config.kv_groups, heads));
  check_memory(size, config.type);
  Tensors tensors = llama::random_weights(config, /*seed=*/1);
  tensors["x"] = Tensor::random(config.type, {size[0], size[1]}, /*seed=*/1);
  return tensors;
}

Tensors read_tensors(const Flags& flags) {
  if (flags.archive.empty() && flags.inputs.empty()) {
    throw Error(Error::bad_argument, "there are no tensors",
                "name a .safetensors file, or ask for random ones with --size 256x512x1376");
  }
  if (flags.head_size == 0)
    throw Error(Error::bad_argument, "the tensors do not say how large a head is", "give --head-size");
  const std::map<std::string, std::string> files = assign_files(flags.inputs, tensor_names(), "tensor");
  Tensors tensors;
  for (const std::string& name : tensor_names()) {
    if (!files.contains(name) && flags.archive.empty())
      throw Error(Error::bad_argument, fmt::format("{} is missing", name),
                  fmt::format("give it with -i {}=FILE", name));
    const Tensor tensor =
        files.contains(name) ? Pictures().read(name, files.at(name)) : read_tensor(flags.archive, name);
    tensors[name] = tensor.to(chosen_type(flags, tensor.type()));
  }
  return tensors;
}

std::map<std::string, std::string> schedules_of(const Flags& flags) {
  std::map<std::string, std::string> schedules;
  for (const std::string& text : flags.schedules) {
    const std::size_t equals = text.find('=');
    if (equals == std::string::npos)
      throw Error(Error::bad_argument, fmt::format("-s {} names no stage", text),
                  fmt::format("write -s STAGE={}", text));
    if (!schedules.emplace(text.substr(0, equals), text.substr(equals + 1)).second) {
      throw Error(fmt::format("{} is given two schedules", text.substr(0, equals)));
    }
  }
  return schedules;
}

void print(const std::vector<StageTime>& times, bool as_json) {
  double total = 0;
  for (const StageTime& time : times) total += time.seconds;
  nlohmann::ordered_json json = {{"seconds", total}};
  std::vector<std::vector<std::string>> rows = {{"stage", "pipeline", "schedule", "time", "share"}};
  for (const auto& [stage, pipeline, schedule, seconds, guarded] : times) {
    json["stages"].push_back(
        {{"stage", stage}, {"pipeline", pipeline}, {"schedule", schedule}, {"seconds", seconds}, {"guarded", guarded}});
    rows.push_back({stage, pipeline, schedule + (guarded ? " (guarded)" : ""), format_seconds(seconds),
                    fmt::format("{:.1f}%", 100 * seconds / total)});
  }
  rows.push_back({"in all", "", "", format_seconds(total)});
  fmt::print("{}", as_json ? json.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n"
                           : to_string(Table{"", "lllrr", rows}));
}

int run_command(int argc, char** argv) {
  Flags flags;
  Settings settings;
  CLI::App app("Runs one Llama-style layer stage by stage, and prints each stage's time.", "weft-layer");
  app.footer(fmt::format(R"(Tensors: {}
Stages: attn_norm, q, k, v, rope_q, rope_k, attention, out, ffn_norm, swiglu, down

Examples:
  weft-layer --size 256x512x1376 --kv-heads 2 -s gemm=naive -s down=packed
  weft-layer weights.safetensors -i x=x.npy --head-size 128 -o y.npy)",
                         fmt::join(tensor_names(), ", ")));
  const auto extent = CLI::Range(1, 1 << 20);
  auto* archive = app.add_option("file", flags.archive, "A .safetensors file with each tensor that -i does not give");
  auto* inputs = app.add_option("-i,--input", flags.inputs, "NAME=FILE: a .npy or .safetensors file");
  inputs->allow_extra_args(false);
  auto* size = app.add_option("--size", flags.size, "Seeded random tensors of TOKENSxWIDTHxHIDDEN");
  size->excludes(archive, inputs);
  app.add_option("--kv-heads", flags.kv_heads, "Their key and value heads; by default one for each query head")
      ->needs(size)
      ->check(extent);
  app.add_option("--head-size", flags.head_size, "Needed with files; 64 for random tensors unless said")->check(extent);
  app.add_option("--type", flags.type, "f32, f16 or bf16: the type to convert the tensors to");
  app.add_flag("--halves", settings.halves, "Pair a head's two halves in rope, as Hugging Face's checkpoints do");
  app.add_option("--rope-base", settings.rope_base, "The base of rope's angles")->capture_default_str();
  app.add_option("--eps", settings.eps, "What the norms add to the mean square")->capture_default_str();
  app.add_option("-s,--schedule", flags.schedules, "STAGE=SCHEDULE, or PIPELINE=SCHEDULE: a file or a shipped name")
      ->allow_extra_args(false);
  app.add_option("--target", flags.target, "cpu (the default), cuda, opencl or a Halide target string");
  app.add_option("--threads", flags.threads, "The thread count; one for each processor unless said")
      ->check(CLI::Range(1, 256));
  app.add_option("-o,--output", flags.output, "A .npy or .safetensors file for the result, y");
  app.add_flag("--json", flags.json, "Print the times as JSON");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : static_cast<int>(Error::Kind::bad_input);
  }

  if (!std::isfinite(settings.eps) || settings.eps < 0)
    throw Error(fmt::format("--eps {} must be finite and not negative", settings.eps));
  if (!std::isfinite(settings.rope_base) || settings.rope_base <= 0) {
    throw Error(fmt::format("--rope-base {} must be finite and positive", settings.rope_base));
  }
  set_thread_count(flags.threads);
  settings.target = Target(flags.target);
  if (settings.target.api() == Target::Api::cuda) gpu_info();
  if (flags.head_size > 0) settings.head_size = flags.head_size;
  settings.schedules = schedules_of(flags);
  const Tensors tensors = flags.size.empty() ? read_tensors(flags) : random_tensors(flags, settings.head_size);
  if (!flags.output.empty()) OutputFiles({"y=" + flags.output}, {"y"}).claim({{"y", tensors.at("x")}});

  const Result result = run(tensors, settings);
  if (!flags.output.empty()) write_tensors({{flags.output, "y", result.y}});
  print(result.times, flags.json);
  return 0;
}

}  // namespace
}  // namespace weft::layer

int main(int argc, char** argv) {
  return weft::cli::exit_status_of([&] { return weft::layer::run_command(argc, argv); });
}
