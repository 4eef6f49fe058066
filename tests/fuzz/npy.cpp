#include "runtime/io/npy.h"

#include "tests/fuzz/fuzz.h"

void weft::fuzz::try_input(const std::string& input) {
  try_tensor_file("t.npy", std::string(npy_magic), {'\1', '\0'}, 2, input);
}
