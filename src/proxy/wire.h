/* One socket of a relayed connection, with or without TLS.
 *
 * Sending never blocks: what the kernel does not take is kept in `unsent`, and the owner stops reading the
 * other side until that is empty. So an idle connection holds no buffer, and a burst of TLS records goes
 * out in one system call. */
#pragma once

#include "base/buf.h"
#include "net/loop.h"

#include <openssl/ssl.h>

/* Zeroed, it has no socket. */
struct wire {
    bool is_open;
    int fd;
    SSL *ssl;
    struct fd_watch watch;
    unsigned events;
    struct buf unsent;
    bool may_receive; /* TLS reads the socket once for each wire_receive. */
    bool has_ended;   /* The peer has sent all that it will. */
    bool is_ending;   /* So have we: the socket is shut down once `unsent` is empty. */
    bool has_failed;
};

/* Takes the descriptor. */
void wire_open(struct wire *wire, int fd);
/* Takes `ssl`. */
void wire_use_tls(struct wire *wire, SSL *ssl);
void wire_close(struct wire *wire);

/* Watches for input if `reads`, and for room while something is unsent or if `connects`. */
void wire_watch(struct wire *wire, bool reads, bool connects, void (*ready)(struct fd_watch *, unsigned));

/* True once the handshake is complete. Otherwise wait, unless it has failed. */
bool wire_handshake(struct wire *wire);

/* What has come in, if anything. It is good until the next call for any wire. */
struct wire_bytes {
    const char *data;
    size_t len;
};
struct wire_bytes wire_receive(struct wire *wire);
void wire_send(struct wire *wire, struct wire_bytes bytes);
void wire_send_end(struct wire *wire);
/* When the socket has room. */
void wire_flush(struct wire *wire);
