#include "tests/runtime/io/helpers.h"

using namespace weft;
using namespace weft::test;
using namespace std::string_literals;

namespace {

std::string safetensors(const std::string& header, const std::string& data = "") {
  return little_endian(header.size(), 8) + header + data;
}

std::string entry(const std::string& name, const std::string& dtype, const std::string& shape,
                  const std::string& offsets) {
  return '"' + name + R"(":{"data_offsets":)" + offsets + R"(,"dtype":")" + dtype + R"(","shape":)" + shape + "}";
}

std::string only(const std::string& dtype, const std::string& shape, const std::string& offsets) {
  return safetensors("{" + entry("x", dtype, shape, offsets) + "}", "abcd");
}

/// Its bf16 tensor starts at an odd offset, and the last tensor has a type that is not supported.
const std::string several =
    safetensors(R"({"__metadata__":{"format":"pt"},)" + entry("flag", "U8", "[]", "[0,1]") + "," +
                    entry("gain", "BF16", "[1,2]", "[1,5]") + "," + entry("tiny", "F8_E8M0", "[1]", "[5,6]") + "}",
                "\7\x80\x3f\x20\xc0\0"s);

}  // namespace

TEST_CASE("a .safetensors file gives the named tensor, or with no name its only one") {
  CHECK(describe(read_bytes(several, "gain")) == "bf16[1, 2]");
  CHECK(values_of(read_bytes(several, "gain")) == Values{1, -2.5});
  CHECK(read_bytes(several, "flag").get({}) == 7);
  CHECK(bytes_of(read_bytes(only("I16", "[2]", "[0,4]"))) == "abcd");
  CHECK_ERROR(read_bytes(only("I16", "[2]", "[0,4]"), "input"), R"(called "input"; the file holds 1 tensor: "x")");
  CHECK_ERROR(read_bytes(several, "bias"), R"(called "bias"; the file holds 3 tensors: "flag", "gain", "tiny")");
  CHECK_ERROR(read_bytes(several), "sample: a tensor's name is needed");
  CHECK_ERROR(read_bytes(several, "tiny"), R"(the element type "F8_E8M0" of tensor "tiny" is not supported)");
}

TEST_CASE("several tensors share a written .safetensors file, each aligned") {
  const TempDir folder;
  const auto path = folder.path() / "a.safetensors";
  const Tensor narrow = Tensor::random(DType::u8, {3}, 1), wide = Tensor::random(DType::f32, {1, 2}, 2);
  write_tensors({{path, "a", narrow}, {folder.path() / "." / "a.safetensors", "bb", wide}});
  std::string header = "{" + entry("a", "U8", "[3]", "[8,11]") + "," + entry("bb", "F32", "[1,2]", "[0,8]") + "}";
  header.resize((header.size() + 7) / 8 * 8, ' ');
  CHECK(read_file(path, 1000) == safetensors(header, bytes_of(wide) + bytes_of(narrow)));

  CHECK_ERROR(write_tensors({{path, "a", wide}}), R"(it holds the tensor "bb", which would be lost)");
  CHECK_ERROR(write_tensor(path, wide), R"(it holds the tensor "a")");
  write_tensors({{path, "a", wide}, {path, "bb", narrow}, {path, "c", narrow}});
  CHECK(bytes_of(read_tensor(path, "a")) == bytes_of(wide));

  std::filesystem::remove(path);
  CHECK_ERROR(write_tensors({{path, "a", narrow}, {path, "a", wide}}), "two tensors are called \"a\"");
  CHECK_ERROR(write_tensors({{path, "__metadata__", wide}}), "reserves the name");
  CHECK_ERROR(write_tensors({{path, "\xff", wide}}), "not valid UTF-8");
}

TEST_CASE("a bad .safetensors file is refused") {
  CHECK_ERROR(read_bytes(safetensors("{}")), "sample: the file holds no tensors");
  CHECK_ERROR(read_bytes(safetensors("{oops}")), "header is damaged: not valid JSON at line 1, column 2");
  CHECK_ERROR(read_bytes(safetensors(R"({"x":3})")), "x is 3, but it must be an object");
  CHECK_ERROR(read_bytes(safetensors(R"({"x":)" + std::string(100000, '['))), "it nests deeper than 16 levels");
  CHECK_ERROR(read_bytes(little_endian(1ULL << 40, 8) + "{}"), "it claims 1099511627776 bytes");
  CHECK_ERROR(read_bytes(only("F32", "[-1]", "[0,4]")), "x.shape[0] is -1, but it must be a whole number from 0");
  CHECK_ERROR(read_bytes(only("F32", "[1e999]", "[0,4]")), "the number 1e999 is out of range");
  CHECK_ERROR(read_bytes(only("F32", "[1]", "[4,0]")), "it must be a begin and an end");
  CHECK_ERROR(read_bytes(only("F32", "[2]", "[0,4]")), "is f32[2], which needs 8 bytes, but its offsets span 4");
  CHECK_ERROR(read_bytes(only("U8", "[9000000000000]", "[0,9000000000000]")), "9000000000000 bytes, but only 4");
  const std::string twice = entry("x", "U8", "[0]", "[0,0]");
  CHECK_ERROR(read_bytes(safetensors("{" + twice + "," + twice + "}")), "has the field \"x\" twice");

  check_truncations(several, "gain");
  check_mutations(only("I16", "[1,2]", "[0,4]"));
}
