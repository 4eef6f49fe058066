#include "apps/llama/chat_template.h"

#include <fmt/format.h>
#include <weft/error.h>
#include <weft/files.h>
#include <algorithm>
#include <optional>

#include "apps/llama/utf8.h"

namespace weft::llama {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_template_bytes = 1 << 20;

bool holds_templates(const fs::path& folder) {
  const auto is_template = [](const fs::path& path) { return path.extension() == ".jinja"; };
  return fs::is_directory(folder) && std::ranges::any_of(fs::directory_iterator(folder), is_template);
}

/// The field holds one template, or several by name, in a list or in an object.
JsonField default_template(const JsonField& field) {
  if (!field.is_list()) return field.is_text() ? field : field["default"];
  std::optional<JsonField> found;
  for (const JsonField& item : field.items()) {
    if (item["name"].text() == "default") found = item["template"];
  }
  if (found) return *found;
  field.refuse("one of them must have the name \"default\"");
}

}  // namespace

ChatTemplate read_chat_template(const TokenizerFiles& files) {
  files.config["sanitize_control_tokens"].allow_only({"false"});
  const fs::path others = files.folder / "additional_chat_templates";
  for (const fs::path& path : {others / "default.jinja", files.folder / "chat_template.jinja"}) {
    if (!fs::exists(path)) continue;
    const std::string source = read_file(path, max_template_bytes);
    check_utf8(source, path.string());
    return {path, source};
  }
  // Templates in files replace all those of the config.
  if (!files.config["chat_template"] || holds_templates(others)) {
    throw Error(Error::bad_file,
                fmt::format("{}: --chat needs a default chat template, and the model has none", files.folder.string()),
                "put one in chat_template.jinja, or write the model's format into --prompt");
  }
  const JsonField source = default_template(files.config["chat_template"]);
  if (source.text().size() > max_template_bytes)
    source.refuse(fmt::format("the limit is {} bytes", max_template_bytes));
  return {files.folder / "tokenizer_config.json", source.text()};
}

}  // namespace weft::llama
