#include "tests/fuzz/fuzz.h"

#include <weft/error.h>
#include <weft/tensor_io.h>

#include <cstdint>
#include <cstring>
#include <fstream>
#include <stdexcept>

#include "runtime/io/file.h"

namespace weft::fuzz {
namespace {

void try_reading(const std::filesystem::path& path) {
  Tensor tensor;
  if (!accepts([&] { tensor = read_tensor(path, "w"); })) return;
  std::filesystem::remove(path);  // Or else its tensor, which has another name, would be lost.
  write_tensor(path, tensor);
  const Tensor again = read_tensor(path);
  require(describe(again) == describe(tensor), "a tensor keeps its type and shape");
  require(tensor.bytes() == 0 || std::memcmp(again.data(), tensor.data(), tensor.bytes()) == 0,
          "a tensor keeps its elements");
}

}  // namespace

bool accepts(const std::function<void()>& work) {
  try {
    work();
    return true;
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::bad_input) throw;
    return false;
  }
}

void require(bool condition, std::string_view claim) {
  if (!condition) throw std::logic_error("it is not true that " + std::string(claim));
}

const std::filesystem::path& folder() {
  static const TempDir own;
  return own.path();
}

std::filesystem::path put(const std::string& name, std::string_view bytes) {
  std::filesystem::path path = folder() / name;
  std::filesystem::remove(path);  // Some file systems flush a file that is overwritten.
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

bool may_leave_folder(std::string_view input) {
  std::string narrow(input);
  std::erase(narrow, '\0');  // As UTF-16 has.
  return narrow.find('/') != std::string::npos || narrow.find("\\u002") != std::string::npos;
}

void try_tensor_file(const std::string& name, const std::string& magic, const std::string& version,
                     std::size_t length_bytes, const std::string& input) {
  std::string file = magic + version;
  for (std::size_t i = 0; i < length_bytes; ++i) file += static_cast<char>(input.size() >> (8 * i));
  file += input;
  for (int i = 0; i < 256; ++i) file += static_cast<char>(i);
  try_reading(put(name, file));
  try_reading(put(name, magic + input));
}

}  // namespace weft::fuzz

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  weft::fuzz::try_input(std::string(data, data + size));
  return 0;
}
