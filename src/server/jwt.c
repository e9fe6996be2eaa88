#include "server/jwt.h"

#include "base/encoding.h"
#include "base/openssl_cleanup.h"

#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/param_build.h>
#include <string.h>

#define ALGORITHM "ES256"
#define CURVE "P-256"

enum {
    NUMBER_BYTES = 32,
    PAIR_BYTES = 2 * NUMBER_BYTES, /* A point's x and y, or a signature's r and s. */
    KEY_ID_BYTES = 16,
    DER_SIGNATURE_MAX_BYTES = 80
};

DEFINE_CLEANUP(free_number, BIGNUM, BN_clear_free)
DEFINE_CLEANUP(free_scratch, BN_CTX, BN_CTX_free)
DEFINE_CLEANUP(free_curve, EC_GROUP, EC_GROUP_free)
DEFINE_CLEANUP(free_point, EC_POINT, EC_POINT_free)
DEFINE_CLEANUP(free_builder, OSSL_PARAM_BLD, OSSL_PARAM_BLD_free)
DEFINE_CLEANUP(free_parameters, OSSL_PARAM, OSSL_PARAM_free)
DEFINE_CLEANUP(free_signature, ECDSA_SIG, ECDSA_SIG_free)

struct signing_key {
    EVP_PKEY *pair;
    uint8_t point[1 + PAIR_BYTES]; /* After a byte that says "uncompressed". */
};

static void signing_key_clear(struct signing_key *key)
{
    EVP_PKEY_free(key->pair);
}

/* For steps that take nothing from outside, and so fail only for want of memory or of the curve itself. */
static void require(bool succeeded)
{
    if (!succeeded)
        abort();
}

static BIGNUM *derive_private_number(const struct keyring *keyring, const EC_GROUP *curve)
{
    uint8_t seed[KEYRING_DERIVED_BYTES]; /* Twice as long as the number, so that reducing it has no bias. */
    keyring_derive(keyring, "task identities/" ALGORITHM, seed);
    AUTO(free_scratch) BN_CTX *scratch = BN_CTX_secure_new();
    BIGNUM *number = BN_secure_new();
    require(scratch && number && BN_bin2bn(seed, sizeof seed, number) &&
            BN_nnmod(number, number, EC_GROUP_get0_order(curve), scratch));
    explicit_bzero(seed, sizeof seed);
    return number;
}

static struct signing_key derive_key(const struct keyring *keyring)
{
    struct signing_key key = {0};
    AUTO(free_curve) EC_GROUP *curve = EC_GROUP_new_by_curve_name(NID_X9_62_prime256v1);
    require(curve != NULL);
    AUTO(free_number) BIGNUM *number = derive_private_number(keyring, curve);
    AUTO(free_point) EC_POINT *point = EC_POINT_new(curve);
    require(point && EC_POINT_mul(curve, point, number, NULL, NULL, NULL) &&
            EC_POINT_point2oct(curve, point, POINT_CONVERSION_UNCOMPRESSED, key.point, sizeof key.point,
                               NULL) == sizeof key.point);

    AUTO(free_builder) OSSL_PARAM_BLD *builder = OSSL_PARAM_BLD_new();
    require(builder && OSSL_PARAM_BLD_push_utf8_string(builder, OSSL_PKEY_PARAM_GROUP_NAME, CURVE, 0) &&
            OSSL_PARAM_BLD_push_BN(builder, OSSL_PKEY_PARAM_PRIV_KEY, number) &&
            OSSL_PARAM_BLD_push_octet_string(builder, OSSL_PKEY_PARAM_PUB_KEY, key.point, sizeof key.point));
    AUTO(free_parameters) OSSL_PARAM *parameters = OSSL_PARAM_BLD_to_param(builder);
    AUTO(free_key_context) EVP_PKEY_CTX *maker = EVP_PKEY_CTX_new_from_name(NULL, "EC", NULL);
    require(parameters && maker && EVP_PKEY_fromdata_init(maker) == 1 &&
            EVP_PKEY_fromdata(maker, &key.pair, EVP_PKEY_KEYPAIR, parameters) == 1);
    return key;
}

/* Base64 as JWTs have it: the URL alphabet, and no padding. */
static char *encode(const void *data, size_t len)
{
    struct buf text = {0};
    buf_add_base64url(&text, data, len);
    buf_truncate(&text, strcspn(buf_text(&text), "="));
    return buf_take(&text);
}

static char *key_id(const struct signing_key *key)
{
    return encode(key->point + 1, KEY_ID_BYTES);
}

static char *encoded_signature(const struct signing_key *key, const char *text)
{
    uint8_t der[DER_SIGNATURE_MAX_BYTES];
    size_t len = sizeof der;
    AUTO(free_digest_context) EVP_MD_CTX *digest = EVP_MD_CTX_new();
    require(digest && EVP_DigestSignInit(digest, NULL, EVP_sha256(), NULL, key->pair) == 1 &&
            EVP_DigestSign(digest, der, &len, (const uint8_t *)text, strlen(text)) == 1);
    AUTO(free_signature) ECDSA_SIG *signature = d2i_ECDSA_SIG(NULL, &(const uint8_t *){der}, (long)len);
    uint8_t pair[PAIR_BYTES];
    require(signature && BN_bn2binpad(ECDSA_SIG_get0_r(signature), pair, NUMBER_BYTES) > 0 &&
            BN_bn2binpad(ECDSA_SIG_get0_s(signature), pair + NUMBER_BYTES, NUMBER_BYTES) > 0);
    return encode(pair, sizeof pair);
}

char *jwt_sign(const struct keyring *keyring, const char *claims)
{
    AUTO(signing_key_clear) struct signing_key key = derive_key(keyring);
    AUTO(free_text) char *id = key_id(&key);
    AUTO(free_text)
    char *header = text_format("{\"alg\":\"" ALGORITHM "\",\"kid\":\"%s\",\"typ\":\"JWT\"}", id);
    AUTO(free_text) char *first = encode(header, strlen(header));
    AUTO(free_text) char *second = encode(claims, strlen(claims));
    AUTO(free_text) char *both = text_format("%s.%s", first, second);
    AUTO(free_text) char *third = encoded_signature(&key, both);
    return text_format("%s.%s", both, third);
}

static bool is_signed(const struct keyring *keyring, const char *text, size_t len, const uint8_t *pair)
{
    AUTO(free_signature) ECDSA_SIG *signature = ECDSA_SIG_new();
    require(signature && ECDSA_SIG_set0(signature, BN_bin2bn(pair, NUMBER_BYTES, NULL),
                                        BN_bin2bn(pair + NUMBER_BYTES, NUMBER_BYTES, NULL)));
    uint8_t der[DER_SIGNATURE_MAX_BYTES];
    int der_len = i2d_ECDSA_SIG(signature, &(uint8_t *){der});
    AUTO(signing_key_clear) struct signing_key key = derive_key(keyring);
    AUTO(free_digest_context) EVP_MD_CTX *digest = EVP_MD_CTX_new();
    bool holds = der_len > 0 && digest &&
                 EVP_DigestVerifyInit(digest, NULL, EVP_sha256(), NULL, key.pair) == 1 &&
                 EVP_DigestVerify(digest, der, (size_t)der_len, (const uint8_t *)text, len) == 1;
    ERR_clear_error();
    return holds;
}

/* The header is signed and never read, so a token has no say in how it is checked. */
bool jwt_open(const struct keyring *keyring, const char *token, struct buf *out)
{
    const char *first_dot = strchr(token, '.');
    const char *last_dot = strrchr(token, '.');
    AUTO(buf_clear) struct buf pair = {0};
    if (first_dot == last_dot || !base64_decode(last_dot + 1, strlen(last_dot + 1), &pair) ||
        pair.len != PAIR_BYTES)
        return false;
    AUTO(free_text) char *only_spelling = encode(pair.data, pair.len);
    return text_equal(last_dot + 1, only_spelling) &&
           is_signed(keyring, token, (size_t)(last_dot - token), (const uint8_t *)pair.data) &&
           base64_decode(first_dot + 1, (size_t)(last_dot - first_dot - 1), out);
}

void jwt_write_keys(const struct keyring *keyring, struct json_writer *json)
{
    AUTO(signing_key_clear) struct signing_key key = derive_key(keyring);
    AUTO(free_text) char *id = key_id(&key);
    AUTO(free_text) char *x = encode(key.point + 1, NUMBER_BYTES);
    AUTO(free_text) char *y = encode(key.point + 1 + NUMBER_BYTES, NUMBER_BYTES);
    const char *members[][2] = {{"use", "sig"},     {"kty", "EC"}, {"kid", id}, {"crv", CURVE},
                                {"alg", ALGORITHM}, {"x", x},      {"y", y}};
    json_begin_object(json);
    json_begin_array(json_key(json, "keys"));
    json_begin_object(json);
    for (size_t i = 0; i < ARRAY_LEN(members); i++)
        json_string(json_key(json, members[i][0]), members[i][1]);
    json_end_object(json);
    json_end_array(json);
    json_end_object(json);
}
