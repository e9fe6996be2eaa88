#include "proxy/mesh_tls.h"

#include "base/dict.h"
#include "base/openssl_cleanup.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <string.h>
#include <time.h>

enum {
    /* Sessions are resumed only with a peer that announces this very lifetime, which marks it as another
     * muster-proxy: some other implementations do not consult intentions again on resumption. */
    SESSION_SECONDS = 293,
    SESSIONS_MAX = 1024,
    READ_AHEAD_BYTES = 112 * 1024
};

static struct {
    SSL_CTX *context;
    struct mesh_name own;
    struct dict sessions; /* A peer's address to the SSL_SESSION that it gave us. */
} mesh;

const char *mesh_tls_problem(SSL *ssl)
{
    long verdict = ssl ? SSL_get_verify_result(ssl) : X509_V_OK;
    const char *reason = ERR_reason_error_string(ERR_peek_last_error());
    ERR_clear_error();
    return verdict != X509_V_OK ? X509_verify_cert_error_string(verdict) : reason;
}

static bool read_name(X509 *certificate, struct mesh_name *out)
{
    AUTO(free_names) GENERAL_NAMES *names = X509_get_ext_d2i(certificate, NID_subject_alt_name, NULL, NULL);
    for (int i = 0; i < sk_GENERAL_NAME_num(names); i++) {
        const GENERAL_NAME *name = sk_GENERAL_NAME_value(names, i);
        if (name->type != GEN_URI)
            continue;
        size_t len = (size_t)ASN1_STRING_length(name->d.uniformResourceIdentifier);
        AUTO(free_text) char *uri = mem_dup(ASN1_STRING_get0_data(name->d.uniformResourceIdentifier), len);
        return strlen(uri) == len && mesh_name_parse(uri, out);
    }
    return false;
}

static void forget_sessions(void)
{
    dict_each (session, &mesh.sessions, SSL_SESSION)
        SSL_SESSION_free(session);
    dict_clear(&mesh.sessions);
}

static int on_new_session(SSL *ssl, SSL_SESSION *session)
{
    if (SSL_is_server(ssl) || SSL_get_SSL_CTX(ssl) != mesh.context ||
        SSL_SESSION_get_ticket_lifetime_hint(session) != SESSION_SECONDS)
        return 0;
    if (mesh.sessions.len >= SESSIONS_MAX)
        forget_sessions();
    SSL_SESSION_free(dict_put(&mesh.sessions, SSL_get_app_data(ssl), session));
    return 1;
}

static SSL_CTX *context_new(void)
{
    static const unsigned char session_context[] = "connect";
    /* One proxy runs for each service, and these texts would be a twentieth of its memory. */
    OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CRYPTO_STRINGS | OPENSSL_INIT_LOAD_SSL_STRINGS, NULL);
    SSL_CTX *context = SSL_CTX_new(TLS_method());
    if (!context)
        return NULL;
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_cipher_list(context, "ECDHE+AESGCM:ECDHE+CHACHA20");
    SSL_CTX_set_ciphersuites(context,
                             "TLS_AES_128_GCM_SHA256:TLS_CHACHA20_POLY1305_SHA256:TLS_AES_256_GCM_SHA384");
    /* Some hosts prefer P-384, which costs OpenSSL 3.0 ten times the rest of a connection. */
    SSL_CTX_set1_groups_list(context, "X25519:P-256:P-384");
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
    SSL_CTX_set_read_ahead(context, 1);
    SSL_CTX_set_default_read_buffer_len(context, READ_AHEAD_BYTES);

    /* Sessions stay here rather than in tickets, which would have the peer's certificate parsed anew. */
    SSL_CTX_set_options(context, SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_clear_options(context, SSL_OP_ENABLE_MIDDLEBOX_COMPAT);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_BOTH);
    SSL_CTX_set_session_id_context(context, session_context, sizeof session_context);
    SSL_CTX_sess_set_cache_size(context, SESSIONS_MAX);
    SSL_CTX_sess_set_new_cb(context, on_new_session);
    SSL_CTX_set_timeout(context, SESSION_SECONDS);
    SSL_CTX_set_num_tickets(context, 1);
    return context;
}

static bool add_roots(SSL_CTX *context, const char *pem)
{
    AUTO(free_bio) BIO *bio = BIO_new_mem_buf(text_or_empty(pem), -1);
    for (size_t count = 0;; count++) {
        AUTO(free_x509) X509 *root = PEM_read_bio_X509(bio, NULL, NULL, NULL);
        if (!root || !X509_STORE_add_cert(SSL_CTX_get_cert_store(context), root))
            return !root && count > 0;
    }
}

/* After a change of root, a leaf comes with the cross-signed certificate that older peers need. */
static bool add_leaf(SSL_CTX *context, const struct mesh_identity *identity)
{
    AUTO(free_bio) BIO *chain = BIO_new_mem_buf(text_or_empty(identity->certificate), -1);
    AUTO(free_x509) X509 *leaf = PEM_read_bio_X509(chain, NULL, NULL, NULL);
    if (!leaf || !SSL_CTX_use_certificate(context, leaf))
        return false;
    for (X509 *more; (more = PEM_read_bio_X509(chain, NULL, NULL, NULL));) {
        SSL_CTX_add1_chain_cert(context, more);
        X509_free(more);
    }
    AUTO(free_bio) BIO *secret = BIO_new_mem_buf(text_or_empty(identity->key), -1);
    AUTO(free_key) EVP_PKEY *key = PEM_read_bio_PrivateKey(secret, NULL, NULL, "");
    return key && SSL_CTX_use_PrivateKey(context, key) && SSL_CTX_check_private_key(context);
}

int mesh_tls_load(const struct mesh_identity *identity, struct error *err)
{
    AUTO(free_ssl_context) SSL_CTX *context = context_new();
    if (!context || !add_roots(context, identity->roots))
        return error_set(err, "the mesh's roots cannot be used: %s", text_or(mesh_tls_problem(NULL), "none"));
    if (!add_leaf(context, identity))
        return error_set(err, "the certificate cannot be used: %s", text_or(mesh_tls_problem(NULL), "none"));
    ERR_clear_error();
    struct mesh_name own;
    if (!read_name(SSL_CTX_get0_certificate(context), &own))
        return error_set(err, "the certificate names no service");

    forget_sessions();
    SSL_CTX_free(mesh.context);
    mesh.context = TAKE(context);
    mesh.own = own;
    return 0;
}

bool mesh_tls_is_loaded(void)
{
    return mesh.context != NULL;
}

const char *mesh_tls_datacenter(void)
{
    return mesh.own.datacenter;
}

int64_t mesh_tls_expiry(void)
{
    struct tm expiry;
    if (!mesh.context ||
        !ASN1_TIME_to_tm(X509_get0_notAfter(SSL_CTX_get0_certificate(mesh.context)), &expiry))
        return 0;
    return timegm(&expiry);
}

static SSL *connection_new(void)
{
    SSL *ssl = SSL_new(mesh.context);
    if (!ssl)
        abort(); /* Out of memory. */
    return ssl;
}

SSL *mesh_tls_accept(void)
{
    SSL *ssl = connection_new();
    SSL_set_accept_state(ssl);
    return ssl;
}

SSL *mesh_tls_connect(const char *peer)
{
    SSL *ssl = connection_new();
    SSL_set_connect_state(ssl);
    SSL_set_app_data(ssl, text_dup(peer));

    /* OpenSSL spends a session by using it, so each connection gets a copy. */
    SSL_SESSION *known = dict_get(&mesh.sessions, peer);
    SSL_SESSION *copy = known ? SSL_SESSION_dup(known) : NULL;
    SSL_set_session(ssl, copy);
    SSL_SESSION_free(copy);
    return ssl;
}

int mesh_tls_handshake(SSL *ssl)
{
    /* A resumed session is not renewed, so every peer proves itself in full every few minutes. */
    if (SSL_is_server(ssl) && SSL_session_reused(ssl))
        SSL_set_num_tickets(ssl, 0);
    return SSL_do_handshake(ssl);
}

int mesh_tls_peer(SSL *ssl, struct mesh_name *out, struct error *err)
{
    X509 *certificate = SSL_get0_peer_certificate(ssl);
    if (!certificate || !read_name(certificate, out))
        return error_set(err, "its certificate names no service");
    if (SSL_session_reused(ssl) && X509_cmp_current_time(X509_get0_notAfter(certificate)) <= 0)
        return error_set(err, "its certificate has expired");
    if (!text_equal_nocase(out->trust_domain, mesh.own.trust_domain))
        return error_set(err, "it is of the trust domain \"%s\"", out->trust_domain);
    return 0;
}

void mesh_tls_free(SSL *ssl)
{
    if (!ssl)
        return;
    free(SSL_get_app_data(ssl));
    /* Otherwise a connection that was merely cut would take its session with it. */
    SSL_set_shutdown(ssl, SSL_SENT_SHUTDOWN | SSL_RECEIVED_SHUTDOWN);
    SSL_free(ssl);
}
