#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace weft::llama {

struct Message {
  std::string role, content;
};
using Conversation = std::vector<Message>;

struct Rendering {
  std::optional<std::string> text;
  std::string error;  ///< Why there is no text.
};

/// Renders each conversation as transformers does, with the prompt for an answer if the user spoke last. `tokens` are
/// further variables, such as `bos_token`. Jinja2 runs in a child process, and a Python that lacks it is an Error.
std::vector<Rendering> render_with_jinja(const std::string& source, const std::map<std::string, std::string>& tokens,
                                         const std::vector<Conversation>& conversations);

}  // namespace weft::llama
