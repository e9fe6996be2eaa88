/* A listening socket. When descriptors run out, it warns, rests briefly and carries on. */
#pragma once

#include "base/address.h"
#include "base/error.h"

struct listen_address {
    const char *unix_path; /* If set, the rest is not used. A stale socket file is replaced. Mode 0600. */
    struct ip ip;
    uint16_t port;      /* 0 lets the kernel choose. */
    bool may_be_absent; /* The machine need not have the address yet, as with a bridge that is made later. */
};

struct listener;

/* `accepted` owns `fd`, which does not block; `peer` is no address for a unix socket. It must not close
 * the listener. A taken port is ERROR_CONFLICT: "listen on 127.0.0.1:4646: another program is using this
 * port". */
struct listener *listener_open(const struct listen_address *address,
                               void (*accepted)(int fd, const struct ip *peer, void *context), void *context,
                               struct error *err);
uint16_t listener_port(const struct listener *listener);
/* Accepts NULL. */
void listener_close(struct listener *listener);

/* The process's limit on open files, of which those who accept connections take a share. */
size_t descriptor_limit(void);
