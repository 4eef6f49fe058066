#include "tests/runtime/io/helpers.h"

using namespace weft;
using namespace weft::test;
using namespace std::string_literals;

namespace {

std::string npy(const std::string& header, const std::string& data = "", char version = 1) {
  return "\x93NUMPY"s + version + '\0' + little_endian(header.size(), version == 1 ? 2 : 4) + header + data;
}

std::string header(const std::string& descr, const std::string& shape, const std::string& fortran = "False") {
  return "{'descr': '" + descr + "', 'fortran_order': " + fortran + ", 'shape': " + shape + ", }\n";
}

}  // namespace

TEST_CASE("every .npy version and byte order reads") {
  for (const char version : {1, 2, 3}) {
    CHECK(values_of(read_bytes(npy(header("<i2", "(2,)"), "\1\2\xff\xff", version))) == Values{513, -1});
    CHECK(values_of(read_bytes(npy(header(">i2", "(2,)"), "\1\2\xff\xfe", version))) == Values{258, -2});
  }
  CHECK(values_of(read_bytes(npy(header("<f2", "(2,)"), "\0\x3c\1\0"s))) == Values{1, 0x1p-24});
  CHECK(values_of(read_bytes(npy(header(">f4", "(1,)"), "\xc0\x20\0\0"s))) == Values{-2.5});
  CHECK(bytes_of(read_bytes(npy(header("|b1", "(3,)"), "\0\1\7"s))) == "\0\1\1"s);
  CHECK(describe(read_bytes(npy(header("<u4", "(3, 0)")))) == "u32[3, 0]");

  const Tensor scalar = read_bytes(npy(header(">f8", "()"), "\x40\x08\0\0\0\0\0\0"s));
  CHECK(scalar.get({}) == 3);
  const std::string terse = R"({"shape":(1L,2L),"fortran_order":False,"descr":"u1"})";
  CHECK(describe(read_bytes(npy(terse, "ab"))) == "u8[1, 2]");
}

TEST_CASE("Fortran order reads as a dense tensor") {
  const Tensor small = read_bytes(npy(header("|u1", "(2, 3)", "True"), "\1\2\3\4\5\6"));
  CHECK(small.is_dense());
  CHECK(values_of(small) == Values{1, 3, 5, 2, 4, 6});

  const Tensor stored = Tensor::random(DType::f64, {2, 701, 803}, 1);  // Each half is more than one chunk.
  const Tensor large = read_bytes(npy(header("<f8", "(803, 701, 2)", "True"), bytes_of(stored)));
  CHECK(bytes_of(large) == bytes_of(stored.permute({2, 1, 0}).dense()));
}

TEST_CASE("a written .npy file has NumPy's layout") {
  const TempDir folder;
  const Tensor tensor = Tensor::random(DType::f16, {3}, 1);
  write_tensor(folder.path() / "a.npy", tensor);
  std::string expected = "{'descr': '<f2', 'fortran_order': False, 'shape': (3,), }";
  expected.resize(128 - 11, ' ');
  CHECK(read_file(folder.path() / "a.npy", 1000) == npy(expected + "\n", bytes_of(tensor)));
}

TEST_CASE("a bad .npy file is refused") {
  CHECK_ERROR(read_bytes(npy(header("<f4", "()"), "", 4)), "sample: .npy version 4.0 is not supported");
  CHECK_ERROR(read_bytes(npy(header("<c8", "()"))), "the element type \"<c8\" is not supported");
  CHECK_ERROR(read_bytes(npy("{'descr': [('a', '<f4')]}")), "the elements are records");
  CHECK_ERROR(read_bytes(npy("{'descr': '<f4'}")), "it needs all of 'descr', 'fortran_order' and 'shape'");
  CHECK_ERROR(read_bytes(npy(header("<f4", "(99999999999999999999,)"))), "expected a 64-bit integer at \"9999");
  CHECK_ERROR(read_bytes(npy(header("<f4", "(-1,)"))), "sample: f32[-1] has a negative extent");
  CHECK_ERROR(read_bytes(npy(header("<f4", "(4294967296, 4294967296)"))), "overflows 64 bits");
  CHECK_ERROR(read_bytes("\x93NUMPY\2\0\xff\xff\xff\xff"s), "it claims 4294967295 bytes, and the limit is 1048576");

  const std::string huge = npy(header("<f4", "(100000000, 1000000)"), "abcd");
  CHECK_ERROR(read_bytes(huge), "f32[100000000, 1000000] needs 400000000000000 bytes, but only 4 are there");
  CHECK_ERROR(read_tensor(FilledPipe(huge).path()), "needs 400000000000000 bytes, but this machine has");

  const std::string valid = npy(header(">u2", "(2, 3)", "True"), "abcdefghijkl");
  check_truncations(valid);
  check_mutations(valid);
}
