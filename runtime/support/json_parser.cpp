#include "runtime/support/json_parser.h"

#include <fmt/format.h>

#include <algorithm>

#include "runtime/support/encoding.h"

namespace weft {
namespace {

using Json = nlohmann::json;

constexpr std::size_t max_reason_bytes = 200;

/// Replaces NaN and Infinity, which Python's json module writes, by strings. With `keep_places` they become padded
/// zeros instead, so that a syntax error keeps its line and column.
std::string replace_python_words(std::string_view text, bool keep_places) {
  constexpr std::pair<std::string_view, std::string_view> words[] = {
      {"NaN", "\"nan\""}, {"Infinity", "\"inf\""}, {"-Infinity", "\"-inf\""}};
  std::string result;
  bool in_string = false;
  while (!text.empty()) {
    const bool may_start_word = !in_string && (text[0] == 'N' || text[0] == 'I' || text[0] == '-');
    const auto* word = !may_start_word ? std::end(words) : std::ranges::find_if(words, [&](const auto& candidate) {
      return text.starts_with(candidate.first);
    });
    std::size_t length = in_string && text[0] == '\\' && text.size() > 1 ? 2 : 1;
    if (word == std::end(words)) {
      in_string ^= text[0] == '"';
      result += text.substr(0, length);
    } else {
      length = word->first.size();
      result += keep_places ? " 0" + std::string(length - 2, ' ') : std::string(word->second);
    }
    text.remove_prefix(length);
  }
  return result;
}

/// Builds the tree from nlohmann's SAX events. Its own builder accepts repeated keys and any depth, and does not report
/// a syntax error's position separately from its reason.
class TreeBuilder final : public Json::json_sax_t {
 public:
  TreeBuilder(const std::string& file, const JsonOptions& options) : file_(file), options_(options) {}

  /// Returns whether the syntax is right. If it is not, `fault` and `reason` say where and why.
  bool build(std::string_view text) {
    open_.clear();
    return Json::sax_parse(text.data(), text.data() + text.size(), this);
  }

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(std::int64_t value) override { return add(value); }
  bool number_unsigned(std::uint64_t value) override { return add(value); }
  bool number_float(double value, const std::string& /*text*/) override { return add(value); }
  bool string(std::string& value) override { return add(value); }
  bool binary(Json::binary_t& /*value*/) override { return false; }
  bool start_object(std::size_t /*size*/) override { return open(Json::value_t::object); }
  bool start_array(std::size_t /*size*/) override { return open(Json::value_t::array); }
  bool end_object() override { return end_array(); }

  bool end_array() override {
    open_.pop_back();
    return true;
  }

  bool key(std::string& name) override {
    const auto [member, is_new] = open_.back()->get_ref<Json::object_t&>().try_emplace(name);
    if (!is_new && !options_.allow_repeated_keys) {
      throw json_error(file_, fmt::format("an object has the field {:?} twice", name.substr(0, max_reason_bytes)));
    }
    member_ = &member->second;
    return true;
  }

  bool parse_error(std::size_t position, const std::string& token, const Json::exception& error) override {
    // The library's text is "[its id] parse error at its place: syntax error while ... - the reason; last read: ...".
    reason = error.what();
    const std::size_t dash = reason.find(" - ");
    reason =
        dash == std::string::npos ? fmt::format("the number {:.40} is out of range", token) : reason.substr(dash + 3);
    reason.resize(std::min({reason.size(), reason.find("; last read"), max_reason_bytes}));
    fault = position == 0 ? 0 : position - 1;
    return false;
  }

  Json root;
  std::size_t fault = 0;
  std::string reason;

 private:
  Json& next_place() {
    return open_.empty() ? root : open_.back()->is_array() ? open_.back()->emplace_back() : *member_;
  }

  bool add(Json value) {
    next_place() = std::move(value);
    return true;
  }

  bool open(Json::value_t kind) {
    if (open_.size() == options_.max_depth) {
      throw json_error(file_, fmt::format("it nests deeper than {} levels", options_.max_depth));
    }
    open_.push_back(&(next_place() = Json(kind)));
    return true;
  }

  const std::string& file_;
  JsonOptions options_;
  std::vector<Json*> open_;  ///< The lists and objects that have not ended yet.
  Json* member_ = nullptr;   ///< The value of the last key.
};

[[noreturn]] void refuse_syntax(std::string_view before, const std::string& file, const std::string& reason) {
  const auto line = std::ranges::count(before, '\n') + 1;
  const std::size_t column = character_count(before.substr(before.rfind('\n') + 1)) + 1;
  if (file.empty()) throw json_error("", fmt::format("not valid JSON at line {}, column {}: {}", line, column, reason));
  throw json_error(fmt::format("{}:{}:{}", file, line, column), "not valid JSON: " + reason);
}

}  // namespace

Error json_error(const std::string& file, const std::string& cause, const std::string& hint) {
  const Error error(Error::bad_argument, cause, hint);
  return file.empty() ? error : error.within(file, Error::bad_file);
}

Json parse_json(std::string_view text, const std::string& file, const JsonOptions& options) {
  TreeBuilder builder(file, options);
  // Few documents have NaN or Infinity, so look for those only after parsing has failed.
  if (!builder.build(text) && !(builder.build(replace_python_words(text, /*keep_places=*/true)) &&
                                builder.build(replace_python_words(text, /*keep_places=*/false)))) {
    refuse_syntax(text.substr(0, builder.fault), file, builder.reason);
  }
  // The library takes a zero byte for the end of the text.
  if (const std::size_t zero = text.find('\0'); zero != std::string_view::npos) {
    refuse_syntax(text.substr(0, zero), file, "a zero byte");
  }
  return std::move(builder.root);
}

}  // namespace weft
