#include "apps/llama/session.h"

#include <fmt/format.h>
#include <weft/cuda_graph.h>
#include <weft/error.h>
#include <algorithm>
#include <cstring>
#include <optional>

namespace weft::llama {
namespace {

Tensor host_tensor(std::span<const Token> values) {
  Tensor tensor(DType::i32, {static_cast<std::int64_t>(values.size())});
  std::ranges::copy(values, tensor.data<Token>());
  return tensor;
}

/// On a GPU the cache is zeroed, since attention is slower if unwritten rows are not finite. A CPU never reads them.
Tensor new_cache(DType type, const Shape& shape, Device device) {
  const Tensor cache(type, shape);
  if (device != Device::cpu) std::memset(cache.data(), 0, cache.bytes());
  return cache.to(device);
}

}  // namespace

/// The step of one token, prepared once for these caches. On a GPU it is one CUDA graph.
struct Session::SingleStep {
  /// The token and the position travel in one copy, each at a multiple of 16 bytes.
  static constexpr std::int64_t position_index = 4;

  /// Capturing runs the step, so `position` must be a row of the caches that is free.
  SingleStep(const Program& program, Tensors caches, std::int64_t position)
      : program(program), host(host_tensor(Tokens(position_index + 1))), inputs(host.to(program.device())) {
    caches["ids"] = inputs.slice(0, 0, 1);
    caches["position"] = inputs.slice(0, position_index, 1).reshape({});
    set(0, position);
    arguments = program.prepare(caches);
    if (program.device() != Device::cuda) return;
    stream.emplace();
    graph.emplace([this](Stream in) { this->program.launch(arguments, in); }, stream->get());
  }

  void set(Token token, std::int64_t position) const {
    host.data<Token>()[0] = token;
    host.data<Token>()[position_index] = static_cast<Token>(position);
    if (stream) {
      queue_upload(inputs, host, stream->get());
    } else if (inputs.device() != Device::cpu) {
      inputs.copy_from(host);
    }
  }

  const Tensors& run(Token token, std::int64_t position) {
    set(token, position);
    graph ? graph->replay() : program.launch(arguments);
    return arguments;
  }

  Program program;
  Tensor host, inputs;
  Tensors arguments;
  std::optional<OwnedStream> stream;
  std::optional<CapturedGraph> graph;
};

Session::Session(Program program, const ModelConfig& config, DType type, std::int64_t capacity)
    : program_(std::move(program)), config_(config), type_(type) {
  grow(capacity);
}

Session::~Session() = default;

void Session::grow(std::int64_t capacity) {
  single_.reset();
  capacity_ = std::min(capacity, config_.context);
  for (std::int64_t layer = 0; layer < config_.layers; ++layer) {
    for (const bool values : {false, true}) {
      Tensor& cache = caches_[cache_name(layer, values)];
      const Tensor larger = new_cache(type_, {config_.kv_heads, capacity_, config_.head_size}, program_.device());
      if (position_ > 0) larger.slice(1, 0, position_).copy_from(cache.slice(1, 0, position_));
      cache = larger;
    }
  }
  single_ = std::make_unique<SingleStep>(program_, caches_, position_);
}

void Session::step(std::span<const Token> tokens) {
  const auto take = [&](const Tensors& outputs) {
    logits_ = outputs.at("logits");
    best_ = *outputs.at("best").to(Device::cpu).data<Token>();
  };
  if (tokens.size() == 1) {
    take(single_->run(tokens[0], position_));
  } else {
    Tensors inputs = caches_;
    inputs["ids"] = host_tensor(tokens);
    inputs["position"] = host_tensor(Tokens{static_cast<Token>(position_)}).reshape({});
    take(program_.run(inputs));
  }
  position_ += std::ssize(tokens);
}

void Session::feed(std::span<const Token> tokens, const Tensor* all_logits) {
  const std::int64_t count = std::ssize(tokens), end = position_ + count;
  if (end > config_.context)
    throw Error(Error::internal, fmt::format("{} tokens do not fit a context of {}", end, config_.context));
  if (end > capacity_) grow(std::max(end, 2 * capacity_));
  for (std::int64_t done = 0; done < count; done += max_step_tokens) {
    const std::int64_t part = std::min(max_step_tokens, count - done);
    step(tokens.subspan(done, part));
    if (all_logits) all_logits->slice(0, done, part).copy_from(logits_);
  }
}

std::span<const float> Session::logits() {
  host_logits_ = logits_.slice(0, logits_.shape()[0] - 1, 1).to(Device::cpu);
  return {host_logits_.data<float>(), static_cast<std::size_t>(config_.vocabulary)};
}

}  // namespace weft::llama
