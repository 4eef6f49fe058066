#include "runtime/io/safetensors.h"

#include <fmt/ranges.h>
#include <weft/json.h>

#include <algorithm>
#include <cstring>
#include <functional>
#include <map>
#include <nlohmann/json.hpp>

#include "runtime/io/elements.h"
#include "runtime/support/fail.h"
#include "runtime/tensor/element_type.h"
#include "runtime/tensor/shape.h"

namespace weft {
namespace {

using Json = nlohmann::json;

constexpr std::uint64_t max_header_bytes = 100'000'000;
constexpr std::size_t max_listed_names = 20;
constexpr std::size_t data_alignment = 8;
constexpr std::string_view metadata_key = "__metadata__";

using Entry = StoredTensor;
using Entries = SafetensorsEntries;

[[noreturn]] void fail_damaged(const std::string& path, std::string_view cause) {
  fail(Error::bad_file, "{}: the .safetensors header is damaged: {}", path, cause);
}

Entry parse_entry(const std::string& path, const JsonField& json) {
  Entry entry{.file = path, .dtype = json["dtype"].text()};
  for (const JsonField& extent : json["shape"].items()) entry.shape.push_back(extent.integer(0));
  const std::vector<JsonField> offsets = json["data_offsets"].items();
  if (offsets.size() != 2 || offsets[0].integer(0) > offsets[1].integer(0)) {
    json["data_offsets"].refuse("it must be a begin and an end");
  }
  entry.begin = offsets[0].integer();
  entry.end = offsets[1].integer();
  return entry;
}

Entries parse_header(const std::string& path, const std::string& text) {
  Entries entries;
  try {
    JsonField::parse(text).for_each_member([&](const std::string& name, const JsonField& entry) {
      if (name != metadata_key) entries.emplace(name, parse_entry(path, entry));
    });
  } catch (const Error& error) {
    fail_damaged(path, error.cause());
  }
  return entries;
}

const Entries::value_type& pick_entry(const std::string& path, const Entries& entries, const std::string& name) {
  if (const auto found = entries.find(name); found != entries.end()) return *found;
  if (name.empty() && entries.size() == 1) return *entries.begin();
  if (entries.empty()) fail(Error::bad_file, "{}: the file holds no tensors", path);
  std::vector<std::string> names;
  for (auto entry = entries.begin(); entry != entries.end() && names.size() < max_listed_names; ++entry) {
    names.push_back(excerpt(entry->first));
  }
  fail(Error::bad_argument, "{}: {}; the file holds {} tensor{}: {}{}", path,
       name.empty() ? "a tensor's name is needed" : "no tensor is called " + excerpt(name), entries.size(),
       entries.size() == 1 ? "" : "s", fmt::join(names, ", "), names.size() < entries.size() ? ", ..." : "");
}

std::uint64_t end_of(const Entries& entries) {
  std::uint64_t end = 0;
  for (const auto& [name, entry] : entries) end = std::max(end, entry.end);
  return end;
}

/// The tensors start at `start`, and the file ends at `size`.
void check_complete(const InputFile& file, const Entries& entries, std::uint64_t start, std::uint64_t size) {
  if (size >= end_of(entries)) return;
  fail(Error::bad_file, "{}: the file is cut off: its tensors need {} bytes, but only {} are there",
       file.path().string(), end_of(entries) - start, size - start);
}

}  // namespace

bool has_safetensors_header(InputFile& file) {
  const std::string head = file.peek(safetensors_header_offset + 1);
  if (head.size() <= safetensors_header_offset || head.back() != '{') return false;
  std::uint64_t header_bytes = 0;
  std::memcpy(&header_bytes, head.data(), sizeof header_bytes);
  return header_bytes <= *file.size() - safetensors_header_offset;
}

Entries read_safetensors_header(InputFile& file) {
  const std::uint64_t header_bytes = read_header_integer(file, safetensors_header_offset);
  Entries entries = parse_header(file.path().string(), read_header_text(file, header_bytes, max_header_bytes));
  for (auto& [name, entry] : entries) {
    entry.begin += file.position();
    entry.end += file.position();
  }
  if (file.size()) check_complete(file, entries, file.position(), *file.size());
  return entries;
}

DType checked_type(const InputFile& file, const std::string& name, const Entry& entry) {
  const std::string path = file.path().string();
  const std::optional<DType> type = find_type(&ElementType::safetensors, entry.dtype);
  if (!type) {
    fail(Error::bad_file, "{}: the element type {} of tensor {} is not supported; use one of {}", path,
         excerpt(entry.dtype), excerpt(name), list_types(&ElementType::safetensors));
  }
  const std::size_t bytes = declared_bytes(file, *type, entry.shape);
  if (bytes != entry.end - entry.begin) {
    fail_damaged(path, fmt::format("tensor {} is {}, which needs {} bytes, but its offsets span {}", excerpt(name),
                                   describe(*type, entry.shape), bytes, entry.end - entry.begin));
  }
  return *type;
}

Tensor read_safetensors(InputFile& file, const Entries& entries, const std::string& name) {
  const std::uint64_t start = file.position();
  const auto& [key, entry] = pick_entry(file.path().string(), entries, name);
  const DType type = checked_type(file, key, entry);
  file.skip(entry.begin - start);
  Tensor tensor = read_elements(file, type, entry.shape);
  if (file.size()) return tensor;
  // A pipe shows its length only when it is read.
  file.skip(end_of(entries) - file.position());
  check_complete(file, entries, start, file.position());
  return tensor;
}

std::string stored_name(const TensorFile& tensor) { return tensor.name.empty() ? "tensor" : tensor.name; }

void write_safetensors(OutputFile& file, std::vector<TensorFile> tensors) {
  const std::string path = file.path().string();
  // The format allows no gaps, so only putting the widest types first keeps every tensor aligned.
  std::ranges::sort(tensors, std::greater<>(), [](const TensorFile& t) { return size_of(t.tensor.type()); });

  Json header = Json::object();
  std::uint64_t offset = 0;
  for (const TensorFile& item : tensors) {
    const std::string name = stored_name(item);
    if (name == metadata_key) fail(Error::bad_argument, "{}: the format reserves the name {}", path, excerpt(name));
    if (header.contains(name)) fail(Error::bad_argument, "{}: two tensors are called {}", path, excerpt(name));
    header[name] = {{"dtype", element_type(item.tensor.type()).safetensors},
                    {"shape", item.tensor.shape()},
                    {"data_offsets", {offset, offset + item.tensor.bytes()}}};
    offset += item.tensor.bytes();
  }
  std::string text;
  try {
    text = header.dump();
  } catch (const Json::type_error&) {
    fail(Error::bad_argument, "{}: a tensor's name is not valid UTF-8", path);
  }
  text.append((data_alignment - text.size() % data_alignment) % data_alignment, ' ');

  const std::uint64_t length = text.size();
  file.write({reinterpret_cast<const char*>(&length), sizeof length});
  file.write(text);
  for (const TensorFile& item : tensors) write_elements(file, item.tensor);
}

}  // namespace weft
