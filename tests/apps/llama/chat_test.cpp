// Chat templates, as Jinja renders them.

#include "apps/llama/chat.h"

#include <doctest/doctest.h>

#include <cstdlib>
#include <regex>

#include "runtime/io/file.h"
#include "tests/apps/llama/tiny_model.h"

namespace weft::test {
namespace {

namespace fs = std::filesystem;

struct Templates {
  Templates() { write_tiny_model(path); }

  llama::Chat chat(const std::string& message = "hi") const { return {llama::read_tokenizer_files(path), message}; }

  std::string render(const std::string& source, const std::string& message = "hi") const {
    write_file(path / "chat_template.jinja", source);
    return chat(message).prompt();
  }

  std::string error(const std::string& source) const {
    return error_of([&] { render(source); });
  }

  TempDir temporary;
  fs::path path = temporary.path() / "a \"model\"";
};

TEST_CASE_FIXTURE(Templates, "a template is run, with its system message and its prefill") {
  patch_json(path / "tokenizer_config.json", R"({"bos_token": {"content": "<|im_start|>"}})");
  const std::string source = R"({% set system = "It's \"C++\",\nso 1 + 1 < 3." %}
{% set count = namespace(turns=0) %}
{{ bos_token ~ 'system\n' + system }}<|im_end|>
  {% for message in messages + messages %}
    {% if not loop.first %}{% break %}{% endif %}
    {% set count.turns = count.turns + 1 %}
{% generation %}{{ message['role'].upper() }}: {{ message.content | trim }}{% endgeneration %}

  {% endfor %}
{{ dict(turns=count.turns, tools=tools, sign='<é>') | tojson }}{{ eos_token }}
{%- if add_generation_prompt %}<think>{% endif %}
)";
  CHECK(render(source, " {{ 7 * 7 }} '\\ 🙂\n") ==
        "<|im_start|>system\nIt's \"C++\",\nso 1 + 1 < 3.<|im_end|>\nUSER: {{ 7 * 7 }} '\\ 🙂\n"
        R"({"turns": 1, "tools": null, "sign": "<é>"}<think>)");
  CHECK(std::regex_match(render("{{ strftime_now('%d %b %Y') }}"), std::regex(R"(\d\d [A-Z][a-z]{2} \d{4})")));
}

TEST_CASE_FIXTURE(Templates, "the template comes from where transformers takes it") {
  const fs::path config = path / "tokenizer_config.json";
  patch_json(config, R"({"chat_template": [{"name": "default", "template": "1"}, {"name": "rag", "template": "2"}]})");
  CHECK(chat().prompt() == "1");
  fs::create_directory(path / "additional_chat_templates");
  write_file(path / "additional_chat_templates/rag.jinja", "3");
  CHECK_CONTAINS(error_of([&] { chat(); }), "needs a default chat template");
  CHECK(render("4\r\n5\r\n") == "4\n5");
  fs::remove_all(path);
  write_tiny_model(path);
  fs::remove(config);
  CHECK_CONTAINS(error_of([&] { chat(); }), "needs a default chat template");
}

TEST_CASE_FIXTURE(Templates, "the special token that closes an answer ends the turn") {
  const llama::Tokenizer tokenizer(path);
  CHECK(chat().end_of_turn(tokenizer) == end);
  write_file(path / "chat_template.jinja", "{% for m in messages %}{{ m.content }}\nUser:<|im_end|>{% endfor %}");
  CHECK_FALSE(chat().end_of_turn(tokenizer));
}

TEST_CASE_FIXTURE(Templates, "a template that fails, or passes a limit, is refused") {
  CHECK_CONTAINS(error("a\n{% if %}"), "chat_template.jinja: the chat template fails: \"line 2: ");
  CHECK_CONTAINS(error("{{ raise_exception('Give a system message.') }}"), "Give a system message.");
  CHECK_CONTAINS(error("{{ messages.append(1) }}"), "unsafe");
  CHECK_CONTAINS(error("{{ messages.__class__.__name__ }}"), "unsafe");
  CHECK_CONTAINS(error("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}"), "recursion");
  CHECK_CONTAINS(error("{{ messages[0].content * 10 ** 9 }}"), "MemoryError");
  CHECK_CONTAINS(error("{{ messages[0].content * 10 ** 7 }}"), "the limit of 4194304 bytes");
  CHECK_CONTAINS(error("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"),
                 "the limit of 3 seconds");
  CHECK_CONTAINS(error("caf\xE9"), "chat_template.jinja is not valid UTF-8");
}

TEST_CASE_FIXTURE(Templates, "a missing Python is named, with the remedy") {
  const std::string before = std::getenv("WEFT_PYTHON") ? std::getenv("WEFT_PYTHON") : "";
  setenv("WEFT_PYTHON", (path / "python").c_str(), 1);
  CHECK_CONTAINS(error("a"), "No such file or directory\nhint: install python3-jinja2");
  setenv("WEFT_PYTHON", "false", 1);
  CHECK_CONTAINS(error("a"), "needs a Python with Jinja2, but false gives: nothing");
  setenv("WEFT_PYTHON", before.c_str(), 1);
}

}  // namespace
}  // namespace weft::test
