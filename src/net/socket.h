/* Socket set-up that dialling and listening share. */
#pragma once

#include <sys/socket.h>

/* A stream socket that does not block, is closed on exec, and sends small writes at once. Or -1 and errno. */
int socket_open(int family);
/* Has the kernel notice, in about a minute, a TCP peer that vanished without a word. */
void socket_keep_alive(int fd);
/* Before connect: the handshake's last packet waits to carry the first data. */
void socket_delay_ack(int fd);
/* 0, and ENAMETOOLONG in errno, for a path that does not fit. */
socklen_t unix_to_sockaddr(const char *path, struct sockaddr_storage *out);
