#include "runtime/io/npy.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>

#include "runtime/io/elements.h"
#include "runtime/support/fail.h"
#include "runtime/tensor/element_type.h"
#include "runtime/tensor/shape.h"

namespace weft {
namespace {

constexpr std::uint64_t max_header_bytes = 1 << 20;
constexpr std::size_t data_alignment = 64;

struct Header {
  std::optional<std::string_view> descr;
  std::optional<bool> fortran_order;
  std::optional<Shape> shape;
};

/// Parses a Python dictionary such as {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
class HeaderParser {
 public:
  HeaderParser(std::string path, std::string_view text) : path_(std::move(path)), rest_(text) {}

  Header parse() {
    Header header;
    parse_list("{", "}", [&] { parse_entry(header); });
    skip_spaces();
    if (!rest_.empty()) fail_expecting("the end of the header");
    if (!header.descr || !header.fortran_order || !header.shape) {
      fail(Error::bad_file, "{}: the .npy header is damaged: it needs all of 'descr', 'fortran_order' and 'shape'",
           path_);
    }
    return header;
  }

 private:
  void parse_entry(Header& header) {
    const std::string_view key = parse_string();
    expect(":");
    if (key == "descr") {
      if (accept("["))
        fail(Error::bad_file, "{}: the elements are records; save one field as an array of numbers", path_);
      header.descr = parse_string();
    } else if (key == "fortran_order") {
      header.fortran_order = accept("True");
      if (!*header.fortran_order && !accept("False")) fail_expecting("True or False");
    } else if (key == "shape") {
      header.shape.emplace();
      parse_list("(", ")", [&] { header.shape->push_back(parse_integer()); });
    } else {
      fail(Error::bad_file, "{}: the .npy header is damaged: it has the unknown key {}", path_, excerpt(key));
    }
  }

  template <class ParseItem>
  void parse_list(std::string_view open, std::string_view close, const ParseItem& parse_item) {
    expect(open);
    while (!accept(close)) {
      parse_item();
      if (!accept(",")) return expect(close);
    }
  }

  std::string_view parse_string() {
    skip_spaces();
    const bool quoted = rest_.starts_with('\'') || rest_.starts_with('"');
    const std::size_t end = quoted ? rest_.find(rest_.front(), 1) : std::string_view::npos;
    if (end == std::string_view::npos) fail_expecting("a string");
    const std::string_view text = rest_.substr(1, end - 1);
    rest_.remove_prefix(end + 1);
    return text;
  }

  std::int64_t parse_integer() {
    skip_spaces();
    std::int64_t value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error != std::errc()) fail_expecting("a 64-bit integer");
    rest_.remove_prefix(end - rest_.data());
    accept("L");  // Python 2 marks long integers.
    return value;
  }

  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  bool accept(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail_expecting(fmt::format("'{}'", token));
  }

  [[noreturn]] void fail_expecting(std::string_view what) const {
    fail(Error::bad_file, "{}: the .npy header is damaged: expected {} at {}", path_, what,
         excerpt(rest_.substr(0, rest_.find_last_not_of(" \n") + 1)));
  }

  std::string path_;
  std::string_view rest_;
};

DType parse_descr(const std::string& path, std::string_view descr) {
  const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  const std::optional<DType> type = find_type(&ElementType::npy, code);
  if (!type) {
    fail(Error::bad_file, "{}: the element type {} is not supported; use one of {}", path, excerpt(descr),
         list_types(&ElementType::npy));
  }
  return *type;
}

}  // namespace

Tensor read_npy(InputFile& file) {
  const std::string path = file.path().string();
  file.skip(npy_magic.size());
  const std::uint64_t major = read_header_integer(file, 1);
  const std::uint64_t minor = read_header_integer(file, 1);
  if (major < 1 || major > 3 || minor != 0) {
    fail(Error::bad_file, "{}: .npy version {}.{} is not supported; versions 1.0, 2.0 and 3.0 are", path, major, minor);
  }
  const std::string text = read_header_text(file, read_header_integer(file, major == 1 ? 2 : 4), max_header_bytes);
  const Header header = HeaderParser(path, text).parse();
  return read_elements(file, parse_descr(path, *header.descr), *header.shape,
                       {.big_endian = header.descr->starts_with('>'), .column_major = *header.fortran_order});
}

void check_npy(const std::filesystem::path& path, DType type, const Shape& shape) {
  if (element_type(type).npy.empty()) {
    fail(Error::bad_tensor, "{}: a .npy file cannot hold {}, as NumPy has no {}; write a .safetensors file instead",
         path.string(), describe(type, shape), to_string(type));
  }
}

void write_npy(OutputFile& file, const Tensor& tensor) {
  std::string header = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                   size_of(tensor.type()) == 1 ? '|' : '<', element_type(tensor.type()).npy,
                                   fmt::join(tensor.shape(), ", "), tensor.rank() == 1 ? "," : "");
  // Version 1.0 is enough, since the limit on rank keeps the header's length within 16 bits.
  std::string preamble = std::string(npy_magic) + '\1' + '\0';
  const std::size_t unpadded = preamble.size() + sizeof(std::uint16_t) + header.size() + 1;
  header.append((data_alignment - unpadded % data_alignment) % data_alignment, ' ').push_back('\n');
  preamble += {static_cast<char>(header.size()), static_cast<char>(header.size() >> 8)};
  file.write(preamble + header);
  write_elements(file, tensor);
}

}  // namespace weft
