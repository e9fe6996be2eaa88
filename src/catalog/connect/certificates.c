#include "catalog/connect/certificates.h"

#include "base/encoding.h"
#include "base/entropy.h"
#include "base/openssl_cleanup.h"
#include "base/text.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <string.h>

DEFINE_CLEANUP(free_extension, X509_EXTENSION, X509_EXTENSION_free)

static int failure(struct error *err, const char *doing)
{
    error_set(err, "%s: %s", doing, text_or(ERR_reason_error_string(ERR_peek_error()), "OpenSSL failed"));
    ERR_clear_error();
    return -1;
}

static BIO *reader_of(const char *text)
{
    return BIO_new_mem_buf(text_or_empty(text), -1);
}

static char *text_in(BIO *bio)
{
    char *data = NULL;
    long len = BIO_get_mem_data(bio, &data);
    return mem_dup(data, (size_t)len);
}

static X509 *read_certificate(const char *text)
{
    AUTO(free_bio) BIO *bio = reader_of(text);
    return PEM_read_bio_X509(bio, NULL, NULL, (char *)"");
}

static EVP_PKEY *read_key(const char *text, bool is_private)
{
    AUTO(free_bio) BIO *bio = reader_of(text);
    /* With a password of any kind, OpenSSL does not ask the terminal for one. */
    return (is_private ? PEM_read_bio_PrivateKey : PEM_read_bio_PUBKEY)(bio, NULL, NULL, (char *)"");
}

void free_secret(char **holder)
{
    if (*holder)
        explicit_bzero(*holder, strlen(*holder));
    free_text(holder);
}

void key_pair_clear(struct key_pair *pair)
{
    free_secret(&pair->private_key);
    free_text(&pair->public_key);
}

int key_pair_generate(struct key_pair *pair, struct error *err)
{
    AUTO(free_key) EVP_PKEY *key = EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256");
    AUTO(free_bio) BIO *private_key = BIO_new(BIO_s_secmem());
    AUTO(free_bio) BIO *public_key = BIO_new(BIO_s_mem());
    if (!key || !PEM_write_bio_PrivateKey_traditional(private_key, key, NULL, NULL, 0, NULL, NULL) ||
        !PEM_write_bio_PUBKEY(public_key, key))
        return failure(err, "making a key");
    *pair = (struct key_pair){text_in(private_key), text_in(public_key)};
    return 0;
}

/* Built as a value, since OpenSSL's text form would read a comma in the URI as the start of another name. */
static bool add_name(GENERAL_NAMES *names, int kind, const char *text)
{
    GENERAL_NAME *name = a2i_GENERAL_NAME(NULL, NULL, NULL, kind, text, 0);
    return name && sk_GENERAL_NAME_push(names, name);
}

static bool add_names(X509 *certificate, const struct certificate_order *order)
{
    AUTO(free_names) GENERAL_NAMES *names = GENERAL_NAMES_new();
    bool added = !order->uri || add_name(names, GEN_URI, order->uri);
    vec_each (name, &order->dns_names)
        added = added && add_name(names, GEN_DNS, *name);
    vec_each (address, &order->addresses)
        added = added && add_name(names, GEN_IPADD, *address);
    return added && (sk_GENERAL_NAME_num(names) == 0 ||
                     X509_add1_ext_i2d(certificate, NID_subject_alt_name, names, 0, X509V3_ADD_DEFAULT) == 1);
}

static bool add_extensions(X509 *certificate, X509 *issuer)
{
    bool is_root = certificate == issuer;
    const struct {
        int id;
        const char *value;
    } extensions[] = {
        {NID_basic_constraints, is_root ? "critical,CA:TRUE" : "critical,CA:FALSE"},
        {NID_key_usage, is_root ? "critical,digitalSignature,keyCertSign,cRLSign"
                                : "critical,digitalSignature,keyAgreement"},
        {NID_ext_key_usage, is_root ? NULL : "clientAuth,serverAuth"},
        {NID_subject_key_identifier, "hash"},
        {NID_authority_key_identifier, "keyid:always"},
    };
    X509V3_CTX context = {0};
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    for (size_t i = 0; i < ARRAY_LEN(extensions); i++) {
        if (!extensions[i].value)
            continue;
        AUTO(free_extension)
        X509_EXTENSION *extension =
            X509V3_EXT_conf_nid(NULL, &context, extensions[i].id, extensions[i].value);
        if (!extension || !X509_add_ext(certificate, extension, -1))
            return false;
    }
    return true;
}

static bool describe(X509 *certificate, const struct certificate_order *order)
{
    uint64_t serial;
    entropy_fill(&serial, sizeof serial);
    AUTO(free_key) EVP_PKEY *key = read_key(order->public_key, false);
    return key && X509_set_version(certificate, X509_VERSION_3) && X509_set_pubkey(certificate, key) &&
           /* Positive, and exact in programs that read JSON's numbers as doubles. */
           ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), (serial >> 12) + 1) &&
           ASN1_TIME_set(X509_getm_notBefore(certificate), order->not_before / SECOND) &&
           ASN1_TIME_set(X509_getm_notAfter(certificate), order->not_after / SECOND) &&
           X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), NID_commonName, MBSTRING_UTF8,
                                      (const unsigned char *)order->common_name, -1, -1, 0) &&
           add_names(certificate, order);
}

char *certificate_issue(const struct certificate_order *order, struct error *err)
{
    AUTO(free_x509) X509 *certificate = X509_new();
    AUTO(free_x509) X509 *parent = order->issuer ? read_certificate(order->issuer) : NULL;
    X509 *issuer = order->issuer ? parent : certificate;
    AUTO(free_key) EVP_PKEY *key = read_key(order->issuer_key, true);
    AUTO(free_bio) BIO *out = BIO_new(BIO_s_mem());
    if (issuer && key && describe(certificate, order) && X509_check_private_key(issuer, key) &&
        X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) &&
        add_extensions(certificate, issuer) && X509_sign(certificate, key, EVP_sha256()) &&
        PEM_write_bio_X509(out, certificate))
        return text_in(out);
    failure(err, "signing a certificate");
    return NULL;
}

static char *hex_pairs(const unsigned char *bytes, size_t len)
{
    struct buf text = {0};
    for (size_t i = 0; i < len; i++) {
        buf_add_text(&text, i > 0 ? ":" : "");
        buf_add_hex(&text, bytes + i, 1);
    }
    return buf_take(&text);
}

static char *hex_of(const ASN1_STRING *string)
{
    return hex_pairs(ASN1_STRING_get0_data(string), (size_t)ASN1_STRING_length(string));
}

static nanos time_of(const ASN1_TIME *time)
{
    struct tm parts = {0};
    return ASN1_TIME_to_tm(time, &parts) ? timegm(&parts) * SECOND : 0;
}

int certificate_read(const char *certificate, struct certificate_facts *facts, struct error *err)
{
    AUTO(free_x509) X509 *read = read_certificate(certificate);
    AUTO(free_names)
    GENERAL_NAMES *names = read ? X509_get_ext_d2i(read, NID_subject_alt_name, NULL, NULL) : NULL;
    const GENERAL_NAME *name = sk_GENERAL_NAME_value(names, 0);
    unsigned char digest[EVP_MAX_MD_SIZE];
    unsigned digest_len = 0;
    if (!name || name->type != GEN_URI || !X509_get0_subject_key_id(read) ||
        !X509_digest(read, EVP_sha1(), digest, &digest_len) ||
        !ASN1_INTEGER_get_uint64(&facts->serial, X509_get0_serialNumber(read)))
        return failure(err, "reading a certificate");
    const ASN1_STRING *uri = name->d.uniformResourceIdentifier;
    facts->uri = mem_dup(ASN1_STRING_get0_data(uri), (size_t)ASN1_STRING_length(uri));
    facts->serial_text = hex_of(X509_get0_serialNumber(read));
    facts->key_id = hex_of(X509_get0_subject_key_id(read));
    facts->fingerprint = hex_pairs(digest, digest_len);
    facts->not_before = time_of(X509_get0_notBefore(read));
    facts->not_after = time_of(X509_get0_notAfter(read));
    return 0;
}

void certificate_facts_clear(struct certificate_facts *facts)
{
    free(facts->serial_text);
    free(facts->fingerprint);
    free(facts->key_id);
    free(facts->uri);
    *facts = (struct certificate_facts){0};
}
