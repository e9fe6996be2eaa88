/* For tests of the network layer: raw peers, certificates, and turning the loop until something holds. */
#pragma once

#include "net/http_client.h"
#include "net/loop.h"
#include "net/router.h"
#include "unit/unit.h"

#define LOOPBACK ((struct listen_address){.ip = {AF_INET, {127, 0, 0, 1}}})

/* Fails the test if the condition does not come to hold. */
#define turn_until(condition)                               \
    for (nanos give_up_ = clock_monotonic() + 30 * SECOND;  \
         rig_turn_unless(condition, give_up_, #condition);) \
    continue
/* False once `holds`. */
bool rig_turn_unless(bool holds, nanos give_up, const char *awaited);
/* Lets what is under way happen, before a test asserts that something did not. */
void rig_settle(void);

/* One end of a connection, which collects whatever it is sent. */
struct raw {
    struct stream *stream;
    struct buf got;
    bool connected, closed;
    struct net_failure failure;
};

void raw_connect(struct raw *raw, uint16_t port, struct tls *tls);
void raw_adopt(struct raw *raw, struct stream *stream);
void raw_send(struct raw *raw, const char *text);
/* Waits for `text`, and drops all up to its end. */
void raw_expect(struct raw *raw, const char *text);
void raw_clear(struct raw *raw);

/* A server whose replies the test writes by hand. It takes up to 16 connections. */
struct raw_server {
    struct listener *listener;
    struct tls *tls;
    uint16_t port;
    struct raw peers[16];
    size_t accepted;
};

void raw_server_open(struct raw_server *server);
/* Waits for the connection with that number, and for it to have sent `text`. */
struct raw *raw_server_expect(struct raw_server *server, size_t number, const char *text);
void raw_server_close(struct raw_server *server);

/* A self-signed certificate for `name` and 127.0.0.1, with its key, alone in a directory. */
struct identity {
    char directory[32], file[48];
};

void identity_make(struct identity *identity, const char *name);
void identity_clear(struct identity *identity);
/* Either may be NULL. A server that trusts someone demands a certificate. */
struct tls *rig_tls(bool server, const struct identity *own, const struct identity *trusted);
