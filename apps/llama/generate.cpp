#include "apps/llama/generate.h"

#include <fmt/format.h>
#include <weft/argument_files.h>
#include <weft/dispatch.h>
#include <weft/error.h>
#include <weft/progress.h>
#include <weft/tensor_io.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <future>
#include <system_error>

#include "apps/llama/chat.h"
#include "apps/llama/integer_product.h"
#include "apps/llama/sampler.h"
#include "apps/llama/session.h"
#include "apps/llama/utf8.h"
#include "apps/llama/weights.h"

namespace weft::llama {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

/// The caches start with room for at most this many new tokens, since a text may end long before --max-tokens.
constexpr std::int64_t first_room = 512;

/// A GPU idles for some 50 µs whenever the host hears of a token, so greedy decoding takes this many steps at once.
constexpr std::int64_t greedy_run = 8;

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

/// The prompt's tokens, with the tokenizer and the chat's end token if they were needed to make them.
struct Prompt {
  Tokens tokens;
  std::optional<Tokenizer> tokenizer;
  std::optional<Token> end_of_turn;
};

Prompt read_prompt(const Request& request) {
  // With --tokens the tokenizer is only for printing, so it is skipped if it is missing or nothing is generated.
  if (!request.prompt && (request.max_tokens == 0 || !fs::exists(request.folder / "tokenizer.json"))) {
    return {.tokens = request.tokens};
  }
  const TokenizerFiles files = read_tokenizer_files(request.folder);
  std::future<Chat> rendering;
  if (request.chat) rendering = std::async(std::launch::async, [&] { return Chat(files, *request.prompt); });
  Prompt prompt{.tokens = request.tokens, .tokenizer = Tokenizer(files)};
  if (request.chat) {
    const Chat chat = rendering.get();
    prompt.tokens = prompt.tokenizer->encode(chat.prompt());
    prompt.end_of_turn = chat.end_of_turn(*prompt.tokenizer);
  } else if (request.prompt) {
    prompt.tokens = prompt.tokenizer->encode_prompt(*request.prompt);
  }
  return prompt;
}

void check_prompt(const Tokens& prompt, const ModelConfig& config) {
  if (prompt.empty())
    throw Error(Error::bad_argument, "the prompt has no tokens, and the model needs at least one to continue");
  if (std::ssize(prompt) > config.context) {
    throw Error(Error::bad_argument,
                fmt::format("the prompt has {} tokens, but the context length (max_position_embeddings) is {}",
                            prompt.size(), config.context));
  }
  for (const Token token : prompt) {
    if (token < config.vocabulary) continue;
    throw Error(Error::bad_argument, fmt::format("the prompt has the token {}, but vocab_size is {}, so the last is {}",
                                                 token, config.vocabulary, config.vocabulary - 1));
  }
}

/// A GPU computes in the weights' 16-bit type, and a CPU widens them to f32.
DType default_type(const Target& target, const Tensors& weights) {
  const std::string matrix = weight_name(0, "self_attn.o_proj");
  const DType stored = weights.at(weights.contains(scales_name(matrix)) ? scales_name(matrix) : matrix).type();
  return target.api() == Target::Api::cuda && (stored == DType::f16 || stored == DType::bf16) ? stored : DType::f32;
}

/// Prints tokens as text, or with no tokenizer as ids in the form that --tokens takes.
class Printer {
 public:
  explicit Printer(std::optional<Tokenizer> tokenizer) : tokenizer_(std::move(tokenizer)) {}

  void print(Token token) {
    write(tokenizer_ ? text_.add(tokenizer_->bytes(token)) : fmt::format("{}{}", in_line_ ? "," : "", token));
  }

  /// Leaves a terminal at the start of a line, without adding to the text.
  void finish() {
    write(text_.finish());
    if (in_line_) std::fputc('\n', stderr);
  }

 private:
  void write(const std::string& text) {
    if (text.empty()) return;
    if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
      throw Error(Error::cannot_write,
                  fmt::format("cannot write to standard output: {}", std::generic_category().message(errno)));
    }
    in_line_ = !text.ends_with('\n');
  }

  std::optional<Tokenizer> tokenizer_;
  Utf8Stream text_;
  bool in_line_ = false;
};

/// Samples and prints until the text ends. Returns whether it was the context that ended it.
bool decode(const Request& request, const ModelConfig& config, const GenerationConfig& generation, Sampler& sampler,
            Session& session, Printer& printer) {
  for (std::int64_t count = 1; count <= request.max_tokens; ++count) {
    const bool use_best = sampler.takes_greatest() && session.best() >= 0;
    const Token token = use_best ? session.best() : sampler.sample(session.logits());
    if (generation.end_tokens.contains(token)) break;
    printer.print(token);
    if (count == request.max_tokens) break;
    if (session.position() == config.context) return true;
    session.feed({&token, 1});
  }
  return false;
}

void report_speed(std::string_view work, std::int64_t tokens, double seconds) {
  fmt::print(stderr, "{}: {} token{} in {:.3f} s, {:.1f} tokens/s\n", work, tokens, tokens == 1 ? "" : "s", seconds,
             static_cast<double>(tokens) / seconds);
}

}  // namespace

void generate(const Request& request) {
  const ModelConfig config = read_config(request.folder);
  GenerationConfig generation;
  if (request.max_tokens > 0) generation = read_generation_config(request.folder, request.temperature > 0);
  const Target target(request.target);
  if (target.api() == Target::Api::cuda) gpu_info();  // Fails now if there is no GPU.

  const Quantising quantising{request.weight_bits, target.api() == Target::Api::cpu ? interleaved_rows : 1};
  auto reading =
      std::async(std::launch::async, [=, &request] { return read_weights(request.folder, config, quantising); });
  Prompt read = read_prompt(request);
  const Tokens& prompt = read.tokens;
  if (read.end_of_turn) generation.end_tokens.insert(*read.end_of_turn);
  check_prompt(prompt, config);
  const std::int64_t length = std::ssize(prompt);
  std::optional<Tensor> logits;
  if (request.logits) {
    logits.emplace(DType::f32, Shape{length, config.vocabulary});
    OutputFiles({"logits=" + request.logits->string()}, {"logits"}).claim({{"logits", *logits}});
  }

  Sampler sampler(request.temperature, request.seed, generation, prompt);
  Session session = [&] {
    const ProgressStep step("loading the model");
    const Tensors weights = reading.get();
    const DType type = request.type.value_or(default_type(target, weights));
    const Graph graph = trace_model(config, weights, {.type = type, .all_logits = logits.has_value()});
    const Program program = compile(
        graph,
        {.target = target, .fast_math = true, .schedules = request.schedules, .specializations = {{{"tokens", 1}}}});
    const bool runs_ahead =
        program.device() == Device::cuda && request.max_tokens > greedy_run && sampler.takes_greatest();
    return Session(program, config, type, length + std::min(request.max_tokens, first_room),
                   runs_ahead ? greedy_run : 1);
  }();

  const Clock::time_point prompt_start = Clock::now();
  {
    const ProgressStep step("reading the prompt");
    session.feed(prompt, logits ? &*logits : nullptr);
  }
  const double prompt_seconds = seconds_since(prompt_start);
  if (logits) write_tensors({{.path = *request.logits, .name = "logits", .tensor = *logits}});

  Printer printer(std::move(read.tokenizer));
  const Clock::time_point decode_start = Clock::now();
  const bool is_full = decode(request, config, generation, sampler, session, printer);
  const double decode_seconds = seconds_since(decode_start);
  printer.finish();

  if (is_full) fmt::print(stderr, "stopped at the context length, {} tokens\n", config.context);
  report_speed("prompt", length, prompt_seconds);
  if (session.position() > length) report_speed("decode", session.position() - length, decode_seconds);
}

}  // namespace weft::llama
