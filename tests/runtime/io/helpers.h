#pragma once

#include <doctest/doctest.h>
#include <unistd.h>
#include <weft/error.h>
#include <weft/tensor_io.h>

#include <array>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "runtime/io/file.h"

/// Checks that an expression throws an Error whose message contains `text`.
#define CHECK_ERROR(expression, text) CHECK_THROWS_WITH_AS(expression, doctest::Contains(text), weft::Error)

namespace weft::test {

using Values = std::vector<double>;

/// The elements in row-major order, fetched one at a time.
inline Values values_of(const Tensor& tensor) {
  Values values;
  Shape index(tensor.rank(), 0);
  for (std::int64_t i = tensor.size(); i > 0; --i) {
    values.push_back(tensor.get(index));
    for (int axis = tensor.rank() - 1; axis >= 0 && ++index[axis] == tensor.shape()[axis]; --axis) index[axis] = 0;
  }
  return values;
}

inline std::string bytes_of(const Tensor& dense) { return {dense.data<char>(), dense.bytes()}; }

inline std::string little_endian(std::uint64_t value, int bytes) {
  std::string text;
  for (int i = 0; i < bytes; ++i) text += static_cast<char>(value >> 8 * i);
  return text;
}

/// A pipe that holds a few bytes and then ends.
class FilledPipe {
 public:
  explicit FilledPipe(const std::string& bytes) {
    std::array<int, 2> ends{};
    REQUIRE(pipe(ends.data()) == 0);
    REQUIRE(write(ends[1], bytes.data(), bytes.size()) == static_cast<ssize_t>(bytes.size()));
    close(ends[1]);
    descriptor_ = ends[0];
  }
  FilledPipe(const FilledPipe&) = delete;
  FilledPipe& operator=(const FilledPipe&) = delete;
  ~FilledPipe() { close(descriptor_); }

  std::string path() const { return "/dev/fd/" + std::to_string(descriptor_); }

 private:
  int descriptor_;
};

/// Reads the bytes from a file called "sample".
inline Tensor read_bytes(const std::string& bytes, const std::string& name = "") {
  static const TempDir folder;
  write_file(folder.path() / "sample", bytes);
  return read_tensor(folder.path() / "sample", name);
}

/// Checks that the whole reads, and that every shorter part is refused, from a file and from a pipe.
inline void check_truncations(const std::string& bytes, const std::string& name = "") {
  CHECK(bytes_of(read_tensor(FilledPipe(bytes).path(), name)) == bytes_of(read_bytes(bytes, name)));
  CHECK_ERROR(read_bytes("", name), "sample: the file is empty");
  for (std::size_t length = 1; length < bytes.size(); ++length) {
    CAPTURE(length);
    CHECK_ERROR(read_bytes(bytes.substr(0, length), name), "sample: the file is cut off");
    CHECK_ERROR(read_tensor(FilledPipe(bytes.substr(0, length)).path(), name), "the file is cut off");
  }
}

/// Checks that files with a few bytes changed either read or are refused by name. `repair` can redo checksums.
inline void check_mutations(const std::string& bytes, const std::function<void(std::string&)>& repair = {}) {
  std::mt19937 random(1);
  int refused = 0;
  for (int round = 0; round < 1000; ++round) {
    std::string mutant = bytes;
    for (int change = 0; change <= round % 3; ++change) {
      // A byte from elsewhere in the file is more likely to get past a parser.
      const char value = round % 2 ? bytes[random() % bytes.size()] : static_cast<char>(random());
      mutant[random() % bytes.size()] = value;
    }
    if (repair) repair(mutant);
    try {
      read_bytes(mutant);
    } catch (const Error& error) {
      ++refused;
      CHECK(error.kind() == Error::Kind::bad_input);
      CHECK(error.what() == doctest::Contains("sample: "));
    }
  }
  CHECK(refused > 100);
}

}  // namespace weft::test
