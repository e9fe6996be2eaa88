/* TLS settings, shared by any number of connections. OpenSSL is not initialised until the first is made. */
#pragma once

#include "base/error.h"

/* NULL or "" leaves a setting out. */
struct tls_options {
    /* Whom to trust. A client that is given none trusts the system's authorities. */
    const char *ca_file, *ca_path, *ca_pem;
    /* Who we are: required of a server. */
    const char *cert_file, *key_file;
    bool skip_verify;   /* Client: take any certificate. */
    bool verify_client; /* Server: demand a certificate from one of the authorities. */
    bool http2;         /* Client: offer "h2" by ALPN. */

    /* The peer's certificate must spell out one of these, whatever address it was reached at. */
    const char *peer_names[2];
    const char *own_name; /* Ours must spell out this one. */

    bool only_tls13;
    const char *cipher_suites; /* For TLS 1.2: their standard names, with commas between. */
    bool prefer_own_suites;
};

struct tls;

/* Both read the files at once, and errors name the file. */
struct tls *tls_client_new(const struct tls_options *options, struct error *err);
struct tls *tls_server_new(const struct tls_options *options, struct error *err);

/* Exchanges the settings of two clients, or of two servers. Accepts NULL. */
void tls_swap(struct tls *a, struct tls *b);

/* The name in the certificate of a "server", "client" or "cli" of that region. The caller frees it. */
char *tls_role_name(const char *role, const char *region);

/* Counted: whatever is handed a `struct tls` takes its own reference. Both accept NULL. */
struct tls *tls_ref(struct tls *tls);
void tls_unref(struct tls *tls);
DEFINE_CLEANUP(unref_tls, struct tls, tls_unref)

/* A client without a certificate that trusts the system's authorities, or anyone. Made on first use,
 * and borrowed until loop_finish. */
struct tls *tls_client_shared(bool skip_verify, bool http2, struct error *err);
