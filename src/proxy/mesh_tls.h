/* Connect's mutual TLS: this service's certificate, the mesh's roots, and who a peer is. */
#pragma once

#include "base/error.h"
#include "model/mesh_feed.h"

#include <openssl/ssl.h>

/* Connections that are open keep the identity that they began with. On failure the old one stays. */
int mesh_tls_load(const struct mesh_identity *identity, struct error *err);
bool mesh_tls_is_loaded(void);
/* The one that our own certificate names. */
const char *mesh_tls_datacenter(void);
/* In seconds since 1970, or 0. */
int64_t mesh_tls_expiry(void);

/* Both need an identity, and give a connection without its BIO. `peer` is the address that is dialled. */
SSL *mesh_tls_accept(void);
SSL *mesh_tls_connect(const char *peer);
/* One step of the handshake, as SSL_do_handshake. */
int mesh_tls_handshake(SSL *ssl);
/* After the handshake: the peer's name, if it is a service of our own trust domain. */
int mesh_tls_peer(SSL *ssl, struct mesh_name *out, struct error *err);
/* Why the last call failed, or NULL if the peer just hung up. It clears the error. `ssl` may be NULL. */
const char *mesh_tls_problem(SSL *ssl);
/* Accepts NULL. */
void mesh_tls_free(SSL *ssl);
