#include "apps/llama/chat.h"

#include <fmt/chrono.h>

#include <ctime>

#include "apps/llama/utf8.h"
#include "dsl/schedule/encoding.h"
#include "runtime/fail.h"
#include "runtime/io/elements.h"
#include "runtime/io/file.h"

namespace weft::llama {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_template_bytes = 1 << 20;

/// The template is a Jinja program. It is never run, but only searched for its markers and fixed texts.
struct Template {
  std::string source;  ///< Empty if the folder has none.
  std::string bos;     ///< What it means by `bos_token`.

  bool has(std::string_view text) const { return source.find(text) != std::string::npos; }
  std::string find(std::string_view pattern) const { return std::string(Regex(pattern).find(source).value_or("")); }
};

Template read_template(const fs::path& folder) {
  Template result;
  if (const fs::path path = folder / "tokenizer_config.json"; fs::exists(path)) {
    const Field file = Field::read(path);
    if (const Field bos = file["bos_token"]) result.bos = (bos.is_text() ? bos : bos["content"]).text();
    if (const Field source = file["chat_template"]; source.is_list()) {
      for (const Field& item : source.items()) {
        if (item["name"].text() == "default") result.source = item["template"].text();
      }
    } else if (source) {
      result.source = source.text();
    }
  }
  if (const fs::path path = folder / "chat_template.jinja"; fs::exists(path)) {
    result.source = Utf8Stream().add(decode_text(read_file(path, max_template_bytes)));
  }
  return result;
}

std::string chatml(const Template& format, std::string_view message) {
  const auto turn = [](std::string_view role, std::string_view text) {
    return fmt::format("<|im_start|>{}\n{}<|im_end|>\n", role, text);
  };
  // A system turn that is written out whole, with no variable in it.
  const std::string system = format.find(R"(<\|im_start\|>system(\r?\n|\\n)\K(?!['"])[^{}+~<\\]+(?=<\|im_end\|>))");
  return (format.has("bos_token") ? format.bos : "") + (system.empty() ? "" : turn("system", system)) +
         turn("user", message) + "<|im_start|>assistant\n";
}

std::string llama3(const Template& format, std::string_view message) {
  const auto header = [](std::string_view role) {
    return fmt::format("<|start_header_id|>{}<|end_header_id|>\n\n", role);
  };
  std::string text = "<|begin_of_text|>";
  // Llama 3.1 and later always open with two dates.
  if (const std::string cutoff = format.find(R"(Cutting Knowledge Date: [\w ]+)"); !cutoff.empty()) {
    const std::string today = format.has("strftime_now")
                                  ? fmt::format("{:%d %b %Y}", fmt::localtime(std::time(nullptr)))
                                  : format.find(R"(date_string = "\K[^"]+)");
    text += fmt::format("{}{}\nToday Date: {}\n\n<|eot_id|>", header("system"), cutoff, today);
  }
  const std::string_view trimmed = Regex(R"((?s)\S(.*\S)?)").find(message).value_or("");
  return fmt::format("{}{}{}<|eot_id|>{}", text, header("user"), trimmed, header("assistant"));
}

struct Format {
  std::string_view start, end;  ///< The markers of a turn.
  std::string (*wrap)(const Template& format, std::string_view message);
};

constexpr Format formats[] = {{"<|im_start|>", "<|im_end|>", chatml}, {"<|start_header_id|>", "<|eot_id|>", llama3}};

}  // namespace

Chat start_chat(const fs::path& folder, const Tokenizer& tokenizer, std::string_view message) {
  check_utf8(message);
  const Template found = read_template(folder);
  for (const auto& [start, end, wrap] : formats) {
    const std::optional<Token> end_of_turn = tokenizer.added_token(end);
    const bool matches =
        found.source.empty() ? tokenizer.added_token(start).has_value() : found.has(start) && !found.has("<|im_sep|>");
    if (matches && end_of_turn) return {tokenizer.encode(wrap(found, message)), *end_of_turn};
  }
  fail("{}: --chat knows ChatML and Llama 3's format, but {}\nhint: write the format into --prompt", folder.string(),
       found.source.empty() ? "the model has no chat_template, and no tokens for either"
                            : "the chat_template is " + excerpt(found.source));
}

}  // namespace weft::llama
