#include <doctest/doctest.h>
#include <weft/tensor_io.h>

#include <map>

#include "tests/support/programs/command.h"

namespace weft::test {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

bool has(const std::string& text, const std::string& part) { return text.find(part) != std::string::npos; }

std::map<fs::path, std::string> contents_of(const fs::path& folder) {
  std::map<fs::path, std::string> contents;
  for (const fs::directory_entry& file : fs::recursive_directory_iterator(folder)) {
    contents[file] = file.is_regular_file() ? read_file(file, 1 << 28) : "";
  }
  return contents;
}

/// Checks that a program refuses with these words, and leaves every file as it was.
void check_refuses(const Workspace& space, const Words& command, const std::string& cause) {
  const auto before = contents_of(space / "");
  const Outcome outcome = space.run(command[0], Words(command.begin() + 1, command.end()));
  INFO(command[1], " ... ", command.back(), ": ", outcome.err);
  CHECK(outcome.status == 2);
  CHECK(has(outcome.err, cause));
  CHECK((contents_of(space / "") == before));
}

/// Runs a line of the shell's, in which $0 is the folder of programs.
Outcome shell(const Workspace& space, const std::string& line) {
  return space.run("/bin/sh", {"-c", line, fs::read_symlink("/proc/self/exe").parent_path()});
}

void write_scaling_graph(const Workspace& space) {
  write_tensors({{space / "model.safetensors", "w", Tensor::random(DType::f32, {2}, 1)}});
  write_file(space / "g.json", R"({"inputs": ["x"], "outputs": ["w2"], "shapes": {"x": [2]},
    "params": {"w": "model.safetensors"}, "nodes": [{"op": "mul", "inputs": ["x", "w"], "outputs": ["w2"]}]})");
}

TEST_CASE_FIXTURE(Workspace, "no output replaces a file that the command reads, by any name") {
  write_random("in.png", DType::u8, {5, 7});
  write_file(*this / "my.sched", "param n = 4 in {4, 8};\nblur_y.split(y, yo, y, n);\n");
  write_file(*this / "gain.h", "#define GAIN 2\n");
  write_file(*this / "mine.cpp", "#include \"gain.h\"\n");
  write_scaling_graph(*this);
  fs::create_symlink("in.png", *this / "soft.png");
  fs::create_hard_link(*this / "in.png", *this / "hard.png");
  fs::create_directory(*this / "folder");
  for (const char* output : {"in.png", "folder/../in.png", "soft.png", "hard.png"}) {
    check_refuses(*this, {"weft", "run", "blur", "-s", "root", "-i", "in.png", "-o", output}, "this command reads it");
  }
  const Words commands[] = {
      {"weft", "explain", "blur", "-s", "my.sched", "--html", "my.sched"},
      {"weft", "compare", "blur", "root", "-i", "in.png", "--html", "soft.png"},
      {"weft", "tune", "blur", "-s", "my.sched", "-o", "my.sched"},
      {"weft", "tune", "blur", "-i", "in.png", "--log", "hard.png"},
      {"weft", "export", "mine.cpp", "-o", "gain.h"},
      {"weft", "explain", "mine.cpp", "--html", "mine.cpp"},
      {"weft", "graph", "passes", "g.json", "-o", "g.json"},
      {"weft", "graph", "run", "g.json", "-o", "model.safetensors"},
      {"weft-sharpen", "in.png", "soft.png"},
  };
  for (const Words& command : commands) check_refuses(*this, command, "this command reads it");
}

TEST_CASE_FIXTURE(Workspace, "two outputs do not share a file, and none drops a stored tensor") {
  write_scaling_graph(*this);
  fs::create_symlink("out.json", *this / "dangling");
  check_refuses(*this, {"weft", "graph", "passes", "g.json", "-o", "out.json", "--html", "dangling"},
                "both the graph and the page");
  check_refuses(*this, {"weft", "graph", "passes", "g.json", "-o", "out.json", "--html", "out.json.safetensors"},
                "both the page and a tensor");

  fs::copy(*this / "model.safetensors", *this / "layer.json.safetensors");
  check_refuses(*this, {"weft", "graph", "passes", "g.json", "-o", "layer.json"},
                "does not hold the tensors of layer.json");
  const Words commands[] = {
      {"weft", "run", "blur", "-s", "root", "--size", "7x5", "-o", "model.safetensors"},
      {"weft", "explain", "blur", "--html", "model.safetensors"},
      {"weft-layer", "--size", "2x64x8", "-o", "model.safetensors"},
  };
  for (const Words& command : commands) check_refuses(*this, command, "the tensor \"w\", which would be lost");

  // A graph's own tensors go when it is replaced.
  REQUIRE(run("weft-llama-layer", {"out.json"}).status == 0);
  succeeds({"graph", "passes", "g.json", "-o", "out.json"});
  CHECK(describe(read_tensor(*this / "out.json.safetensors")) == "f32[2]");
}

TEST_CASE_FIXTURE(Workspace, "a bundle replaces only its own files, and only if they are unchanged") {
  const Words command = {"weft", "compile", "blur", "-s", "root", "-o", "project"};
  fs::create_directory(*this / "project");
  for (const char* file : {"blur.h", "libblur.a", "libblur.so"}) {
    write_file(*this / "project" / file, "// Mine.\n");
    check_refuses(*this, command, "Weft did not make this file");
    fs::remove(*this / "project" / file);
  }
  write_file(*this / "project/notes", "Mine.");
  for (const char* type : {"f32", "u8"}) succeeds({"compile", "blur", "-s", "root", "--type", type, "-o", "project"});
  CHECK(read_file(*this / "project/notes", 10) == "Mine.");
  for (const char* file : {"blur.h", "manifest.json"}) {
    const std::string text = read_file(*this / "project" / file, 1 << 20);
    write_file(*this / "project" / file, std::string(text).insert(text.find('\n'), " "));
    check_refuses(*this, command, "it has been changed since");
    write_file(*this / "project" / file, text);
  }
  write_file(*this / "sharpen.h", "// Mine.\n");
  write_file(*this / "empty.sched", "");
  check_refuses(*this, {WEFT_SHARPEN_GENERATOR, "name=sharpen", "folder=.", "schedule=empty.sched"},
                "Weft did not make this file");
}

TEST_CASE_FIXTURE(Workspace, "a failed write is status 2 in every program") {
  for (const std::string command : {"weft list", "weft --version", "weft explain blur --show c", "weft-layer --help",
                                    "weft-sharpen --help", "weft-llama-layer --help"}) {
    for (const char* stream : {" >/dev/full", " >&-"}) {
      const Outcome outcome = shell(*this, "exec \"$0\"/" + command + stream);
      INFO(command, stream, ": ", outcome.err);
      CHECK(outcome.status == 2);
      CHECK(has(outcome.err, "cannot write"));
    }
  }
  // The pipe's only reader is closed before the program starts.
  CHECK(shell(*this, "mkfifo pipe; exec 3<>pipe 4>pipe 3<&-; exec \"$0\"/weft list >&4").status == 2);

  const Outcome limited =
      shell(*this, "ulimit -f 4; WEFT_CACHE_DIR=cache exec \"$0\"/weft run blur -s root --size 9x9");
  CHECK(limited.status == 2);
  CHECK_MESSAGE(has(limited.err, "File too large"), limited.err);
}

TEST_CASE_FIXTURE(Workspace, "a signal leaves no temporary file and no child") {
  // This compiler signals the command once it has a child of its own, and both would then wait for long.
  write_file(*this / "compiler",
             "#!/bin/sh\nsleep 100 &\necho $$ $! >children\n"
             "read -r _ _ _ weft _ </proc/$PPID/stat\nkill -$SIGNAL $weft\nwait\n");
  fs::permissions(*this / "compiler", fs::perms::owner_all);
  write_file(*this / "mine.cpp", "");
  fs::create_directory(*this / "work");
  const std::pair<const char*, const char*> cases[] = {
      {"2", "WEFT_CXX=./compiler WEFT_CACHE_DIR=work \"$0\"/weft list mine.cpp"},
      {"1", "WEFT_CXX=./compiler WEFT_CACHE_DIR=/dev/null/none TMPDIR=work \"$0\"/weft list mine.cpp"},
      {"10", "WEFT_CXX=./compiler WEFT_CACHE_DIR=work \"$0\"/weft list mine.cpp"},
      {"15", "WEFT_CC=./compiler \"$0\"/weft compile blur -s root -o work/bundle"}};
  for (const auto& [signal, command] : cases) {
    INFO(command);
    const Outcome outcome = shell(*this, std::string("exec env --default-signal SIGNAL=") + signal + " " + command);
    CHECK(outcome.status == -std::stoi(signal));
    CHECK(outcome.err.empty());
    CHECK(fs::is_empty(*this / "work"));
    CHECK(shell(*this, "for child in $(cat children); do ! kill -0 $child || exit; done").status == 0);
  }
}

}  // namespace
}  // namespace weft::test
