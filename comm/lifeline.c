#include "comm/lifeline.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>

// A silent node is given up after 20 seconds. It is the other kernel that answers, so a busy rank is not.
enum { IDLE_SECONDS = 5, PROBE_SECONDS = 3, PROBES = 5, SETUP_SECONDS = 2 };

static int prepare(int descriptor) {
  struct timeval patience = {SETUP_SECONDS, 0};
  setsockopt(descriptor, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
  setsockopt(descriptor, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  setsockopt(descriptor, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
  setsockopt(descriptor, IPPROTO_TCP, TCP_KEEPIDLE, &(int){IDLE_SECONDS}, sizeof(int));
  setsockopt(descriptor, IPPROTO_TCP, TCP_KEEPINTVL, &(int){PROBE_SECONDS}, sizeof(int));
  setsockopt(descriptor, IPPROTO_TCP, TCP_KEEPCNT, &(int){PROBES}, sizeof(int));
  setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
  return descriptor;
}

static int keep_if(int descriptor, bool works) {
  if (!works && descriptor >= 0) close(descriptor);
  return works ? descriptor : NO_LIFELINE;
}

int lifeline_listen(bool is_local, Mooring *mooring) {
  struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(is_local ? INADDR_LOOPBACK : INADDR_ANY)}};
  int listener = prepare(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  bool works = getentropy(&mooring->password, sizeof mooring->password) == 0 &&
               bind(listener, (struct sockaddr *)&address, sizeof address) == 0 && listen(listener, 1) == 0 &&
               getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}) == 0;
  mooring->port = works ? ntohs(address.sin_port) : 0;
  return keep_if(listener, works);
}

int lifeline_connect(bool is_local, const Mooring *mooring) {
  char port[8];
  snprintf(port, sizeof port, "%d", mooring->port);
  struct addrinfo wanted = {.ai_family = AF_INET, .ai_socktype = SOCK_STREAM}, *found = NULL;
  if (!mooring->port || getaddrinfo(is_local ? NULL : mooring->host, port, &wanted, &found) != 0)
    return NO_LIFELINE;
  int line = prepare(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  bool works = connect(line, found->ai_addr, found->ai_addrlen) == 0 &&
               send(line, &mooring->password, sizeof mooring->password, MSG_NOSIGNAL) > 0;
  freeaddrinfo(found);
  return keep_if(line, works);
}

int lifeline_accept(int listener, const Mooring *mooring) {
  int line = prepare(accept4(listener, NULL, NULL, SOCK_CLOEXEC));
  uint64_t password = 0;
  return keep_if(line, recv(line, &password, sizeof password, MSG_WAITALL) == sizeof password &&
                           password == mooring->password);
}
