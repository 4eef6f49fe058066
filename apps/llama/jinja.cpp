#include "apps/llama/jinja.h"

#include <fmt/format.h>
#include <weft/error.h>
#include <weft/run_program.h>
#include <cstdlib>
#include <nlohmann/json.hpp>

namespace weft::llama {
namespace {

using Json = nlohmann::json;

constexpr const char* script =
#include "render_chat.inc"
    ;

constexpr int max_seconds = 3;  // Of processor time, so a busy machine does not reach it.
constexpr int max_memory_bytes = 256 << 20;
constexpr int max_text_bytes = 4 << 20;

/// The default is the system's Python, since an activated environment would not see the package python3-jinja2.
std::string python() {
  const char* setting = std::getenv("WEFT_PYTHON");
  return setting != nullptr && *setting != '\0' ? setting : "/usr/bin/python3";
}

[[noreturn]] void fail_without_jinja(std::string_view output) {
  while (output.ends_with('\n')) output.remove_suffix(1);
  throw Error(Error::missing_dependency,
              fmt::format("--chat needs a Python with Jinja2, but {} gives: {}", python(),
                          output.empty() ? "nothing" : output.substr(output.rfind('\n') + 1)),
              "install python3-jinja2, or name a Python that has Jinja2 in WEFT_PYTHON");
}

ProgramResult run_script(const Json& request) {
  try {
    // With -I, Python imports nothing from the current folder, which may be the model's.
    return run_program({python(), "-I", "-B", "-W", "ignore", "-c", script}, request.dump());
  } catch (const Error& error) {
    fail_without_jinja(error.cause());
  }
}

}  // namespace

std::vector<Rendering> render_with_jinja(const std::string& source, const std::map<std::string, std::string>& tokens,
                                         const std::vector<Conversation>& conversations) {
  Json request = {{"template", source},
                  {"tokens", tokens},
                  {"seconds", max_seconds},
                  {"memory_bytes", max_memory_bytes},
                  {"text_bytes", max_text_bytes}};
  for (const Conversation& conversation : conversations) {
    Json& messages = request["conversations"].emplace_back();
    for (const auto& [role, content] : conversation) messages.push_back(Json::array({role, content}));
  }
  const ProgramResult result = run_script(request);
  if (!result.succeeded && result.output == "\n") {
    const std::string error = fmt::format("it passes the limit of {} seconds", max_seconds);
    return std::vector(conversations.size(), Rendering{.error = error});
  }
  const Json answers = Json::parse(result.output, nullptr, /*allow_exceptions=*/false);
  if (!answers.is_array() || answers.size() != conversations.size()) fail_without_jinja(result.output);
  std::vector<Rendering> renderings;
  for (const Json& answer : answers) {
    renderings.push_back(answer.contains("text") ? Rendering{.text = answer["text"].get<std::string>()}
                                                 : Rendering{.error = answer.at("error").get<std::string>()});
  }
  return renderings;
}

}  // namespace weft::llama
