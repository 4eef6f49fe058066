#include "apps/llama/session.h"

#include <fmt/format.h>
#include <weft/cuda_graph.h>
#include <weft/error.h>
#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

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

/// Steps of one token, prepared once for these caches. Each takes the best token of the last, which stays on the
/// device. On a GPU they are one CUDA graph.
class Session::Steps {
 public:
  /// Capturing runs the steps, so the caches must have that many free rows from `position`.
  Steps(const Program& program, Tensors tensors, std::int64_t position, std::int64_t count)
      : program_(program), host_(host_tensor(Tokens((count + 1) * slot))), slots_(host_.to(program.device())) {
    for (std::int64_t i = 0; i < count; ++i) {
      tensors["ids"] = slots_.slice(0, i * slot, 1);
      tensors["position"] = slots_.slice(0, i * slot + position_index, 1).reshape({});
      tensors["best"] = slots_.slice(0, (i + 1) * slot, 1).reshape({});
      tensors = arguments_.emplace_back(program.prepare(tensors));
    }
    if (program.device() != Device::cuda) return;
    stream_.emplace();
    set(0, position);
    graph_.emplace([this](Stream in) { launch(in); }, stream_->get());
  }

  /// Returns each step's best token.
  std::deque<Token> run(Token token, std::int64_t position) {
    set(token, position);
    graph_ ? graph_->replay() : launch(nullptr);
    const Tensor results = slots_.to(Device::cpu);
    std::deque<Token> best;
    for (std::int64_t i = slot; i < results.size(); i += slot) best.push_back(results.data<Token>()[i]);
    return best;
  }

  /// The last step's.
  const Tensor& logits() const { return arguments_.back().at("logits"); }

 private:
  /// All the tokens and positions travel in one copy, each at a multiple of 16 bytes.
  static constexpr std::int64_t position_index = 4, slot = 8;

  void set(Token token, std::int64_t position) const {
    host_.data<Token>()[0] = token;
    for (std::int64_t i = position_index; i < host_.size(); i += slot)
      host_.data<Token>()[i] = static_cast<Token>(position++);
    if (stream_) queue_upload(slots_, host_, stream_->get());
  }

  void launch(Stream stream) const {
    for (const Tensors& arguments : arguments_) program_.launch(arguments, stream);
  }

  Program program_;
  Tensor host_, slots_;  ///< On the CPU these are one tensor.
  std::vector<Tensors> arguments_;
  std::optional<OwnedStream> stream_;
  std::optional<CapturedGraph> graph_;
};

Session::Session(Program program, const ModelConfig& config, DType type, std::int64_t capacity, std::int64_t run)
    : program_(std::move(program)), config_(config), type_(type), run_(run) {
  grow(capacity);
}

Session::~Session() = default;

void Session::grow(std::int64_t capacity) {
  single_.reset();
  several_.reset();
  capacity_ = std::min(capacity, config_.context);
  for (std::int64_t layer = 0; layer < config_.layers; ++layer) {
    for (const bool values : {false, true}) {
      Tensor& cache = caches_[cache_name(layer, values)];
      const Tensor larger = new_cache(type_, {config_.kv_heads, capacity_, config_.head_size}, program_.device());
      if (position_ > 0) larger.slice(1, 0, position_).copy_from(cache.slice(1, 0, position_));
      cache = larger;
    }
  }
  single_ = std::make_unique<Steps>(program_, caches_, position_, 1);
  if (run_ > 1 && position_ + run_ <= capacity_) several_ = std::make_unique<Steps>(program_, caches_, position_, run_);
}

void Session::step(Token token) {
  if (token != best_) ahead_.clear();
  if (ahead_.empty()) {
    Steps& steps = several_ && token == best_ && position_ + run_ <= capacity_ ? *several_ : *single_;
    ahead_ = steps.run(token, position_);
    logits_ = steps.logits();
  }
  last_ = token;
  best_ = ahead_.front();
  ahead_.pop_front();
}

void Session::step(std::span<const Token> tokens) {
  if (tokens.size() == 1) {
    step(tokens[0]);
  } else {
    ahead_.clear();
    Tensors inputs = caches_;
    inputs["ids"] = host_tensor(tokens);
    inputs["position"] = host_tensor(Tokens{static_cast<Token>(position_)}).reshape({});
    const Tensors outputs = program_.run(inputs);
    logits_ = outputs.at("logits");
    best_ = *outputs.at("best").to(Device::cpu).data<Token>();
  }
  position_ += std::ssize(tokens);
}

const Tensor& Session::last_logits() {
  // Later steps have overwritten them, so that step runs again.
  if (!std::exchange(ahead_, {}).empty()) {
    single_->run(last_, position_ - 1);
    logits_ = single_->logits();
  }
  return logits_;
}

void Session::feed(std::span<const Token> tokens, const Tensor* all_logits) {
  const std::int64_t count = std::ssize(tokens), end = position_ + count;
  if (end > config_.context)
    throw Error(Error::internal, fmt::format("{} tokens do not fit a context of {}", end, config_.context));
  if (end > capacity_) grow(std::max(end, 2 * capacity_));
  for (std::int64_t done = 0; done < count; done += max_step_tokens) {
    const std::int64_t part = std::min(max_step_tokens, count - done);
    step(tokens.subspan(done, part));
    if (all_logits) all_logits->slice(0, done, part).copy_from(last_logits());
  }
}

std::span<const float> Session::logits() {
  const Tensor& rows = last_logits();
  host_logits_ = rows.slice(0, rows.shape()[0] - 1, 1).to(Device::cpu);
  return {host_logits_.data<float>(), static_cast<std::size_t>(config_.vocabulary)};
}

}  // namespace weft::llama
