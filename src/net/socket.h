/* Socket set-up that dialling and listening share. */
#pragma once

#include <stdbool.h>
#include <sys/socket.h>

/* A stream socket that does not block, is closed on exec, and sends small writes at once. Or -1 and errno. */
int socket_open(int family);
/* Has the kernel notice, in about a minute, a TCP peer that vanished without a word. */
void socket_keep_alive(int fd);

struct connect_attempt {
    struct sockaddr_storage address;
    socklen_t len;
    bool speaks_first; /* The handshake's last packet waits to carry the first data. */

    int fd; /* Or -1, with the errno in `code`. */
    int code;
    bool is_connected; /* Otherwise the socket becomes writable when the attempt ends. */
};

/* Any thread may call it. */
void socket_begin_connect(struct connect_attempt *attempt);

/* 0, and ENAMETOOLONG in errno, for a path that does not fit. */
socklen_t unix_to_sockaddr(const char *path, struct sockaddr_storage *out);
