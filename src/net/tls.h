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
};

struct tls;

/* Both read the files at once, and errors name the file. */
struct tls *tls_client_new(const struct tls_options *options, struct error *err);
struct tls *tls_server_new(const struct tls_options *options, struct error *err);
/* Reads files again, for connections made from now on. On failure the old settings stay. */
int tls_reload(struct tls *tls, const struct tls_options *options, struct error *err);

/* Counted: whatever is handed a `struct tls` takes its own reference. Both accept NULL. */
struct tls *tls_ref(struct tls *tls);
void tls_unref(struct tls *tls);
DEFINE_CLEANUP(unref_tls, struct tls, tls_unref)

/* A client without a certificate that trusts the system's authorities, or anyone. Made on first use,
 * and borrowed until loop_finish. */
struct tls *tls_client_shared(bool skip_verify, bool http2, struct error *err);
