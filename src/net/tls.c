#include "net/tls_session.h"

#include "base/address.h"
#include "base/file.h"
#include "base/openssl_cleanup.h"
#include "net/loop.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <string.h>

#define MAX_PEM_BYTES ((size_t)4 * 1024 * 1024)

struct tls {
    size_t references;
    bool is_server;
    SSL_CTX *context;
};

static const char *reason_of(unsigned long code)
{
    return ERR_SYSTEM_ERROR(code) ? strerror(ERR_GET_REASON(code))
                                  : text_or(ERR_reason_error_string(code), "unknown TLS error");
}

static int file_error(struct error *err, const char *what, const char *path)
{
    unsigned long code = ERR_get_error();
    ERR_clear_error();
    int library = ERR_GET_LIB(code);
    bool unreadable = library == ERR_LIB_PEM || library == ERR_LIB_OSSL_DECODER || library == ERR_LIB_ASN1;
    return error_of_kind(err, ERROR_INVALID, "%s \"%s\": %s", what, path,
                         unreadable ? "it holds none in unencrypted PEM form" : reason_of(code));
}

/* Returns how many certificates there were. */
static size_t trust_pem(SSL_CTX *context, const char *pem)
{
    AUTO(free_bio) BIO *source = BIO_new_mem_buf(pem, -1);
    size_t count = 0;
    for (X509 *certificate; source && (certificate = PEM_read_bio_X509(source, NULL, NULL, NULL));) {
        count += X509_STORE_add_cert(SSL_CTX_get_cert_store(context), certificate) == 1;
        X509_free(certificate);
    }
    ERR_clear_error();
    return count;
}

/* Every file counts, whatever its name: OpenSSL's own look-up would want them named by hash. */
static int trust_directory(SSL_CTX *context, const char *directory, struct error *err)
{
    AUTO(strlist_clear) struct strlist names = {0};
    if (directory_list(directory, &names, err) < 0)
        return error_wrap(err, "CA directory");
    size_t count = 0;
    vec_each (name, &names) {
        AUTO(free_text) char *path = text_format("%s/%s", directory, *name);
        AUTO(buf_clear) struct buf pem = {0};
        if (file_read(path, MAX_PEM_BYTES, &pem, NULL) == 0)
            count += trust_pem(context, buf_text(&pem));
    }
    if (count == 0)
        return error_of_kind(err, ERROR_INVALID, "CA directory \"%s\": no file holds a certificate",
                             directory);
    return 0;
}

static bool names_authorities(const struct tls_options *options)
{
    return !text_is_empty(options->ca_file) || !text_is_empty(options->ca_path) ||
           !text_is_empty(options->ca_pem);
}

static int load_authorities(SSL_CTX *context, const struct tls_options *options, struct error *err)
{
    if (!text_is_empty(options->ca_file) && SSL_CTX_load_verify_file(context, options->ca_file) != 1)
        return file_error(err, "CA file", options->ca_file);
    if (!text_is_empty(options->ca_pem) && trust_pem(context, options->ca_pem) == 0)
        return error_of_kind(err, ERROR_INVALID, "the CA text holds no certificate in PEM form");
    /* An intermediate authority that the user names is trusted as it is. */
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
    return text_is_empty(options->ca_path) ? 0 : trust_directory(context, options->ca_path, err);
}

static int load_identity(SSL_CTX *context, const struct tls_options *options, struct error *err)
{
    if (text_is_empty(options->cert_file) || text_is_empty(options->key_file))
        return error_of_kind(err, ERROR_INVALID, "TLS needs both a certificate file and its key file");
    SSL_CTX_set_default_passwd_cb_userdata(context, ""); /* Never ask the terminal for a pass phrase. */
    if (SSL_CTX_use_PrivateKey_file(context, options->key_file, SSL_FILETYPE_PEM) != 1)
        return file_error(err, "key file", options->key_file);
    if (SSL_CTX_use_certificate_chain_file(context, options->cert_file) != 1)
        return file_error(err, "certificate file", options->cert_file);
    if (SSL_CTX_check_private_key(context) != 1)
        return error_of_kind(err, ERROR_INVALID, "key file \"%s\" does not belong to certificate file \"%s\"",
                             options->key_file, options->cert_file);
    return 0;
}

static int set_up_server(SSL_CTX *context, const struct tls_options *options, struct error *err)
{
    if (options->verify_client && !names_authorities(options))
        return error_of_kind(err, ERROR_INVALID, "verifying clients needs a CA file");
    if (options->verify_client)
        SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
    SSL_CTX_set_num_tickets(context, 0);
    return load_identity(context, options, err);
}

static int set_up_client(SSL_CTX *context, const struct tls_options *options, struct error *err)
{
    if (options->http2)
        SSL_CTX_set_alpn_protos(context, (const unsigned char *)"\2h2", 3);
    if (!options->skip_verify) {
        SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
        if (!names_authorities(options))
            SSL_CTX_set_default_verify_paths(context);
    }
    bool has_identity = !text_is_empty(options->cert_file) || !text_is_empty(options->key_file);
    return has_identity ? load_identity(context, options, err) : 0;
}

static int require_names(SSL_CTX *context, const struct tls_options *options, struct error *err)
{
    X509_VERIFY_PARAM *verifying = SSL_CTX_get0_param(context);
    for (size_t i = 0; i < ARRAY_LEN(options->peer_names) && options->peer_names[i]; i++) {
        X509_VERIFY_PARAM_set_hostflags(verifying, X509_CHECK_FLAG_NO_WILDCARDS);
        if (X509_VERIFY_PARAM_add1_host(verifying, options->peer_names[i], 0) != 1)
            return error_of_kind(err, ERROR_INVALID, "no certificate can name \"%s\"",
                                 options->peer_names[i]);
    }
    X509 *own = SSL_CTX_get0_certificate(context);
    if (options->own_name &&
        (!own || X509_check_host(own, options->own_name, 0, X509_CHECK_FLAG_NO_WILDCARDS, NULL) != 1))
        return error_of_kind(err, ERROR_INVALID,
                             "certificate file \"%s\" does not name %s, so no peer would accept it",
                             text_or_empty(options->cert_file), options->own_name);
    return 0;
}

static int choose_suites(SSL_CTX *context, const struct tls_options *options, struct error *err)
{
    if (options->prefer_own_suites)
        SSL_CTX_set_options(context, SSL_OP_CIPHER_SERVER_PREFERENCE);
    AUTO(strlist_clear) struct strlist names = {0};
    strlist_split(&names, options->cipher_suites, ',');
    AUTO(buf_clear) struct buf list = {0};
    vec_each (name, &names) {
        /* Go drops the hash from the standard names of two suites. */
        AUTO(free_text)
        char *standard =
            text_format("%s%s", text_trim(*name), text_ends_with(*name, "POLY1305") ? "_SHA256" : "");
        const char *own = OPENSSL_cipher_name(standard);
        if (text_equal(own, "(NONE)"))
            return error_of_kind(err, ERROR_INVALID, "unknown cipher suite \"%s\"", *name);
        buf_printf(&list, "%s:", own);
    }
    if (list.len > 0 && SSL_CTX_set_cipher_list(context, list.data) != 1)
        return error_of_kind(err, ERROR_INVALID, "none of the cipher suites can be used with TLS 1.2");
    return 0;
}

static int load_settings(struct tls *tls, const struct tls_options *options, struct error *err)
{
    ERR_clear_error();
    AUTO(free_ssl_context)
    SSL_CTX *context = SSL_CTX_new(tls->is_server ? TLS_server_method() : TLS_client_method());
    if (!context)
        return error_set(err, "set up TLS: %s", reason_of(ERR_get_error()));
    SSL_CTX_set_min_proto_version(context, options->only_tls13 ? TLS1_3_VERSION : TLS1_2_VERSION);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    /* No resumption, so that every connection is judged by the authorities of the moment. */
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_options(context, SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF);

    if ((names_authorities(options) && load_authorities(context, options, err) < 0) ||
        (tls->is_server ? set_up_server : set_up_client)(context, options, err) < 0 ||
        require_names(context, options, err) < 0 || choose_suites(context, options, err) < 0)
        return -1;
    tls->context = TAKE(context);
    return 0;
}

static struct tls *tls_new(bool is_server, const struct tls_options *options, struct error *err)
{
    AUTO(unref_tls) struct tls *tls = NEW(struct tls);
    *tls = (struct tls){.references = 1, .is_server = is_server};
    return load_settings(tls, options, err) < 0 ? NULL : TAKE(tls);
}

struct tls *tls_client_new(const struct tls_options *options, struct error *err)
{
    return tls_new(false, options, err);
}

struct tls *tls_server_new(const struct tls_options *options, struct error *err)
{
    return tls_new(true, options, err);
}

void tls_swap(struct tls *a, struct tls *b)
{
    if (!a || !b)
        return;
    SSL_CTX *context = a->context;
    a->context = b->context;
    b->context = context;
}

char *tls_role_name(const char *role, const char *region)
{
    return text_format("%s.%s.nomad", role, region);
}

struct tls *tls_ref(struct tls *tls)
{
    if (tls)
        tls->references++;
    return tls;
}

void tls_unref(struct tls *tls)
{
    if (!tls || --tls->references > 0)
        return;
    SSL_CTX_free(tls->context);
    free(tls);
}

static struct tls *shared_clients[4];

static void free_shared_clients(UNUSED struct deferred *deferred)
{
    for (size_t i = 0; i < ARRAY_LEN(shared_clients); i++)
        unref_tls(&shared_clients[i]);
}

struct tls *tls_client_shared(bool skip_verify, bool http2, struct error *err)
{
    static struct deferred at_finish;
    struct tls **shared = &shared_clients[2 * skip_verify + http2];
    if (!*shared)
        *shared = tls_client_new(&(struct tls_options){.skip_verify = skip_verify, .http2 = http2}, err);
    defer_to_finish(&at_finish, free_shared_clients);
    return *shared;
}

static bool expect_server(SSL *session, const char *name)
{
    struct ip ip;
    if (ip_parse(name, &ip))
        return X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), ip_text(&ip).text) == 1;
    SSL_set_hostflags(session, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    /* To OpenSSL, an empty name is any name, and one with a leading dot is any below it. */
    return *name && *name != '.' && SSL_set1_host(session, name) == 1 &&
           SSL_set_tlsext_host_name(session, name) == 1;
}

SSL *tls_session_new(struct tls *tls, const char *server_name)
{
    SSL *session = SSL_new(tls->context);
    bool is_named = X509_VERIFY_PARAM_get0_host(SSL_CTX_get0_param(tls->context), 0) != NULL;
    if (session && server_name && !is_named && !expect_server(session, server_name))
        SSL_free(TAKE(session));
    return session;
}

const char *tls_session_problem(const SSL *session, unsigned long code)
{
    switch (ERR_GET_LIB(code) == ERR_LIB_SSL ? ERR_GET_REASON(code) : 0) {
    case SSL_R_CERTIFICATE_VERIFY_FAILED:
        return X509_verify_cert_error_string(SSL_get_verify_result(session));
    case SSL_R_WRONG_VERSION_NUMBER:
    case SSL_R_HTTP_REQUEST:
        return "the peer does not speak TLS";
    default:
        return reason_of(code);
    }
}
