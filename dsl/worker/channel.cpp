#include "dsl/worker/channel.h"

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "runtime/support/spawn.h"

namespace weft {
namespace {

/// Room for one descriptor.
struct alignas(cmsghdr) Control {
  std::array<char, CMSG_SPACE(sizeof(int))> bytes{};
};

}  // namespace

bool send_packet(int socket, std::string_view bytes, int file) {
  iovec part{const_cast<char*>(bytes.data()), bytes.size()};
  msghdr message{.msg_iov = &part, .msg_iovlen = 1};
  Control control;
  if (file >= 0) {
    message.msg_control = &control;
    message.msg_controllen = sizeof control;
    cmsghdr* header = CMSG_FIRSTHDR(&message);
    *header = {.cmsg_len = CMSG_LEN(sizeof file), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    std::memcpy(CMSG_DATA(header), &file, sizeof file);
  }
  return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL)) >= 0 || errno == EPIPE || errno == ECONNRESET;
}

std::optional<Packet> receive_packet(int socket) {
  Packet packet{.bytes = std::string(256, '\0')};
  iovec part{packet.bytes.data(), packet.bytes.size()};
  Control control;
  msghdr message{.msg_iov = &part, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
  ssize_t length = 0;
  // ECONNRESET only says that the other side left a packet unread. What it sent before it went is still to come.
  do {
    length = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
  } while (length < 0 && (errno == EINTR || errno == ECONNRESET));
  if (length <= 0) return std::nullopt;
  packet.bytes.resize(length);
  int file = -1;
  if (const cmsghdr* header = CMSG_FIRSTHDR(&message)) std::memcpy(&file, CMSG_DATA(header), sizeof file);
  const bool was_dropped = (message.msg_flags & MSG_CTRUNC) != 0;
  if (was_dropped) errno = EMFILE;
  if (file >= 0 || was_dropped) packet.file = keep_descriptor(file);
  return packet;
}

}  // namespace weft
