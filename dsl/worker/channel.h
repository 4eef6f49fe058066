#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/support/descriptor.h"

/// The socket between a host and its worker. It carries three kinds of packet:
/// - the worker's greeting, which is its version. This comes first in every release;
/// - a request or a reply, as the descriptor of its file;
/// - a Fault, as the worker's last words.
namespace weft {

/// A hash of all the sources that jobs and their messages are built from.
extern const char* const worker_version;

/// The worker's end of the socket.
inline constexpr int worker_socket = 3;

/// A signal that is ending the worker.
struct Fault {
  int signal = 0;
  std::uintptr_t address = 0;  ///< What a segmentation fault touched.
};

struct Packet {
  std::string bytes;
  Descriptor file{-1};
};

/// Returns false, with `errno` set, if the system has no room for the packet. It is no failure if the other side has
/// gone, which the next `receive_packet` shows. A signal handler may call it.
bool send_packet(int socket, std::string_view bytes, int file = -1);

/// Waits for a packet. There is none if the other side has gone.
std::optional<Packet> receive_packet(int socket);

}  // namespace weft
