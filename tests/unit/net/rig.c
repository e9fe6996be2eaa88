#include "unit/net/rig.h"

#include "base/file.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <string.h>

static void do_nothing(UNUSED struct timer *timer)
{
}

bool rig_turn_unless(bool holds, nanos give_up, const char *awaited)
{
    static struct timer tick;
    if (holds)
        return false;
    if (clock_monotonic() > give_up)
        fail_msg("gave up waiting for %s", awaited);
    timer_set_after(&tick, 10 * MILLISECOND, do_nothing);
    loop_turn();
    timer_stop(&tick);
    return true;
}

void rig_settle(void)
{
    nanos end = clock_monotonic() + 30 * MILLISECOND;
    for (int turns = 0; turns < 10 || clock_monotonic() < end; turns++)
        rig_turn_unless(false, NANOS_NEVER, "");
}

static void on_connected(UNUSED struct stream *stream, void *context)
{
    ((struct raw *)context)->connected = true;
}

static void on_readable(struct stream *stream, void *context)
{
    size_t len;
    const char *data = stream_input(stream, &len);
    buf_add(&((struct raw *)context)->got, data, len);
    stream_consume(stream, len);
}

static void on_closed(UNUSED struct stream *stream, const struct net_failure *failure, void *context)
{
    struct raw *raw = context;
    assert_false(raw->closed);
    raw->closed = true;
    if (failure)
        raw->failure = *failure;
}

static const struct stream_handler collect = {
    .connected = on_connected, .readable = on_readable, .closed = on_closed};

void raw_connect(struct raw *raw, uint16_t port, struct tls *tls)
{
    struct stream_target target = {.host = "127.0.0.1", .port = port, .tls = tls};
    *raw = (struct raw){.stream = stream_connect(&target, &collect, raw)};
}

void raw_adopt(struct raw *raw, struct stream *stream)
{
    *raw = (struct raw){.stream = stream};
    stream_set_handler(stream, &collect, raw);
}

void raw_send(struct raw *raw, const char *text)
{
    stream_write(raw->stream, text, strlen(text));
}

void raw_expect(struct raw *raw, const char *text)
{
    const char *found;
    turn_until((found = memmem(buf_text(&raw->got), raw->got.len, text, strlen(text))) || raw->closed);
    if (!found)
        fail_msg("expected \"%s\" in \"%s\" %s", text, buf_text(&raw->got), raw->failure.error.message);
    buf_consume(&raw->got, (size_t)(found - buf_text(&raw->got)) + strlen(text));
}

void raw_clear(struct raw *raw)
{
    stream_free(TAKE(raw->stream));
    buf_clear(&raw->got);
}

static void on_accepted(int fd, UNUSED const struct ip *peer, void *context)
{
    struct raw_server *server = context;
    assert_true(server->accepted < ARRAY_LEN(server->peers));
    raw_adopt(&server->peers[server->accepted++], stream_adopt(fd, server->tls, NULL, NULL));
}

void raw_server_open(struct raw_server *server)
{
    *server = (struct raw_server){.listener = listener_open(&LOOPBACK, on_accepted, server, NULL)};
    server->port = listener_port(server->listener);
}

struct raw *raw_server_expect(struct raw_server *server, size_t number, const char *text)
{
    turn_until(server->accepted > number);
    raw_expect(&server->peers[number], text);
    return &server->peers[number];
}

void raw_server_close(struct raw_server *server)
{
    for (size_t i = 0; i < server->accepted; i++)
        raw_clear(&server->peers[i]);
    listener_close(server->listener);
    tls_unref(server->tls);
    loop_finish();
}

static X509 *make_certificate(EVP_PKEY *key, const char *name)
{
    X509 *certificate = X509_new();
    X509_set_version(certificate, X509_VERSION_3);
    X509_gmtime_adj(X509_getm_notBefore(certificate), -60);
    X509_gmtime_adj(X509_getm_notAfter(certificate), 3600);
    X509_set_pubkey(certificate, key);
    X509_NAME *subject = X509_get_subject_name(certificate);
    X509_NAME_add_entry_by_txt(subject, "CN", MBSTRING_ASC, (const unsigned char *)name, -1, -1, 0);
    X509_set_issuer_name(certificate, subject);
    AUTO(free_text) char *names = text_format("DNS:%s,IP:127.0.0.1", name);
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, NULL, NID_subject_alt_name, names);
    X509_add_ext(certificate, extension, -1);
    X509_EXTENSION_free(extension);
    X509_sign(certificate, key, EVP_sha256());
    return certificate;
}

void identity_make(struct identity *identity, const char *name)
{
    *identity = (struct identity){"/tmp/muster-tls-XXXXXX"};
    assert_non_null(mkdtemp(identity->directory));
    snprintf(identity->file, sizeof identity->file, "%s/all.pem", identity->directory);
    EVP_PKEY *key = EVP_EC_gen("P-256");
    X509 *certificate = make_certificate(key, name);
    BIO *file = BIO_new_file(identity->file, "w");
    assert_true(PEM_write_bio_X509(file, certificate));
    assert_true(PEM_write_bio_PrivateKey(file, key, NULL, NULL, 0, NULL, NULL));
    BIO_free(file);
    X509_free(certificate);
    EVP_PKEY_free(key);
}

void identity_clear(struct identity *identity)
{
    directory_remove(identity->directory, NULL);
}

struct tls *rig_tls(bool server, const struct identity *own, const struct identity *trusted)
{
    struct tls_options options = {
        .ca_file = trusted ? trusted->file : NULL,
        .cert_file = own ? own->file : NULL,
        .key_file = own ? own->file : NULL,
        .verify_client = server && trusted,
    };
    struct error err;
    struct tls *tls = server ? tls_server_new(&options, &err) : tls_client_new(&options, &err);
    if (!tls)
        fail_msg("%s", err.message);
    return tls;
}
