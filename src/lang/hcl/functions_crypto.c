/* Hashes, UUIDs, bcrypt and RSA. OpenSSL starts up only when one of these is called. */
#include "lang/hcl/functions.h"

#include "base/encoding.h"
#include "base/openssl_cleanup.h"

#include <crypt.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/pem.h>
#include <string.h>

enum {
    UUID_BYTES = 16,
    STEPS_PER_DIGEST = 40,
    STEPS_PER_DECRYPTION = 200 * 1000,
    STEPS_PER_BCRYPT_ROUND = 1100,
    BCRYPT_COST_MIN = 4,
    BCRYPT_COST_DEFAULT = 10,
    BCRYPT_COST_MAX = 13,
    BCRYPT_PASSWORD_MAX = 72,
};

static void *fail_in_openssl(const struct call *call, const char *problem)
{
    ERR_clear_error();
    return call_fail(call, "%s", problem);
}

/* Returns the digest's length, or 0. */
static size_t digest(const struct call *call, const char *algorithm, const void *data, size_t len,
                     uint8_t out[EVP_MAX_MD_SIZE])
{
    size_t size = 0;
    if (call_spend(call, STEPS_PER_DIGEST) && !EVP_Q_digest(NULL, algorithm, NULL, data, len, out, &size))
        fail_in_openssl(call, "this machine's OpenSSL does not offer the algorithm");
    return size;
}

/* The function has the name of its algorithm. */
static const struct term *run_hash(const struct call *call)
{
    uint8_t bytes[EVP_MAX_MD_SIZE];
    size_t size = digest(call, call->expr->name, call_text(call, 0), call->args[0]->len, bytes);
    AUTO(buf_clear) struct buf out = {0};
    buf_add_hex(&out, bytes, size);
    return size > 0 ? call_string(call, &out) : NULL;
}

static bool draw_random(const struct call *call, void *out, size_t len)
{
    if (!call->eval->host->fill_random)
        return call_fail(call, "random numbers are not available here");
    call->eval->host->fill_random(out, len);
    return call_spend(call, STEPS_PER_DIGEST);
}

static const struct term *uuid_of(const struct call *call, uint8_t bytes[UUID_BYTES], int version)
{
    bytes[6] = (uint8_t)((bytes[6] & 0x0f) | version << 4);
    bytes[8] = (bytes[8] & 0x3f) | 0x80;
    AUTO(buf_clear) struct buf out = {0};
    for (size_t i = 0; i < UUID_BYTES; i++) {
        buf_add_text(&out, i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "");
        buf_add_hex(&out, &bytes[i], 1);
    }
    return call_string(call, &out);
}

static const struct term *run_uuidv4(const struct call *call)
{
    uint8_t bytes[UUID_BYTES] = {0};
    return draw_random(call, bytes, sizeof bytes) ? uuid_of(call, bytes, 4) : NULL;
}

static bool add_namespace(const char *name, struct buf *out)
{
    static const char *const known[][2] = {
        {"dns", "6ba7b810-9dad-11d1-80b4-00c04fd430c8"},
        {"url", "6ba7b811-9dad-11d1-80b4-00c04fd430c8"},
        {"oid", "6ba7b812-9dad-11d1-80b4-00c04fd430c8"},
        {"x500", "6ba7b814-9dad-11d1-80b4-00c04fd430c8"},
    };
    for (size_t i = 0; i < ARRAY_LEN(known); i++)
        if (text_equal(name, known[i][0]))
            name = known[i][1];
    name += text_starts_with(name, "urn:uuid:") ? strlen("urn:uuid:") : 0;
    while (*name) {
        if (strchr("-{}", *name)) {
            name++;
            continue;
        }
        if (hex_digit_value(name[0]) < 0 || hex_digit_value(name[1]) < 0)
            return false;
        buf_add_char(out, (char)(hex_digit_value(name[0]) * 16 + hex_digit_value(name[1])));
        name += 2;
    }
    return out->len == UUID_BYTES;
}

static const struct term *run_uuidv5(const struct call *call)
{
    AUTO(buf_clear) struct buf input = {0};
    if (!add_namespace(call_text(call, 0), &input))
        return call_fail(call, "the namespace must be \"dns\", \"url\", \"oid\", \"x500\" or a UUID");
    buf_add_text(&input, call_text(call, 1));
    uint8_t bytes[EVP_MAX_MD_SIZE];
    return digest(call, "sha1", input.data, input.len, bytes) > 0 ? uuid_of(call, bytes, 5) : NULL;
}

static const struct term *run_bcrypt(const struct call *call)
{
    if (call->count > 2)
        return call_fail(call, "takes 1 or 2 arguments, not %zu", call->count);
    int64_t cost =
        call->count == 2 && call_int(call, 1) >= BCRYPT_COST_MIN ? call_int(call, 1) : BCRYPT_COST_DEFAULT;
    if (cost > BCRYPT_COST_MAX)
        return call_fail(call, "the cost is above the limit of %d", BCRYPT_COST_MAX);
    if (call->args[0]->len > BCRYPT_PASSWORD_MAX)
        return call_fail(call, "the password is longer than %d bytes", BCRYPT_PASSWORD_MAX);
    char salt[16];
    if (!call_spend(call, (size_t)STEPS_PER_BCRYPT_ROUND << cost) || !draw_random(call, salt, sizeof salt))
        return NULL;
    char setting[CRYPT_GENSALT_OUTPUT_SIZE];
    AUTO(free_memory) struct crypt_data *work = NEW(struct crypt_data);
    if (!crypt_gensalt_rn("$2a$", (unsigned long)cost, salt, sizeof salt, setting, sizeof setting) ||
        !crypt_rn(call_text(call, 0), setting, work, sizeof *work))
        return call_fail(call, "this machine's libcrypt does not offer bcrypt");
    return term_text(call->arena, work->output);
}

static const struct term *run_rsadecrypt(const struct call *call)
{
    AUTO(buf_clear) struct buf secret = {0};
    if (!base64_decode(call_text(call, 0), call->args[0]->len, &secret))
        return call_fail(call, "the ciphertext is not base64");
    if (!call_spend(call, STEPS_PER_DECRYPTION))
        return NULL;
    AUTO(free_bio) BIO *pem = BIO_new_mem_buf(call_text(call, 1), (int)call->args[1]->len);
    /* With an empty password OpenSSL refuses an encrypted key; with none it would prompt. */
    AUTO(free_key) EVP_PKEY *key = PEM_read_bio_PrivateKey(pem, NULL, NULL, (void *)"");
    if (!key || !EVP_PKEY_is_a(key, "RSA"))
        return fail_in_openssl(call, "the key is not an unencrypted RSA private key in PEM form");
    AUTO(free_key_context) EVP_PKEY_CTX *context = EVP_PKEY_CTX_new(key, NULL);
    AUTO(buf_clear) struct buf clear = {0};
    size_t len = (size_t)EVP_PKEY_get_size(key);
    uint8_t *room = (uint8_t *)buf_reserve(&clear, len);
    if (EVP_PKEY_decrypt_init(context) <= 0 ||
        EVP_PKEY_decrypt(context, room, &len, (const uint8_t *)buf_text(&secret), secret.len) <= 0)
        return fail_in_openssl(call, "the key does not decrypt the ciphertext");
    buf_grow(&clear, len);
    return call_string(call, &clear);
}

const struct function crypto_functions[] = {
    {"bcrypt", "si*", run_bcrypt}, {"md5", "s", run_hash},       {"rsadecrypt", "ss", run_rsadecrypt},
    {"sha1", "s", run_hash},       {"sha256", "s", run_hash},    {"sha512", "s", run_hash},
    {"uuidv4", "", run_uuidv4},    {"uuidv5", "ss", run_uuidv5}, {0},
};
