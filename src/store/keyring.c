#include "store/keyring.h"

#include "base/entropy.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/json.h"

#include <inttypes.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <string.h>

/* A sealed secret is its format's version, the nonce, the ciphertext and the tag. */
enum {
    KEY_FILE_VERSION = 1,
    SEALED_VERSION = 1,
    KEY_BYTES = 32,
    NONCE_BYTES = 12,
    TAG_BYTES = 16
};

struct keyring {
    uint64_t version;
    struct buf key;
};

static const struct field keyring_fields[] = {
    {"Version", NULL, &type_uint, offsetof(struct keyring, version)},
    {"Key", NULL, &type_bytes, offsetof(struct keyring, key)},
    {0},
};
static const struct type type_keyring = STRUCT_TYPE(struct keyring, keyring_fields);

struct key_check {
    struct record record;
    uint64_t value;
};

static const struct field check_fields[] = {
    {"Value", NULL, &type_uint, offsetof(struct key_check, value)},
    RECORD_FIELDS,
    {0},
};
static const struct type type_key_check = STRUCT_TYPE(struct key_check, check_fields);

static struct key only_key(UNUSED const void *record)
{
    return KEY("current");
}

const struct table key_checks_table = {"key_checks", &type_key_check, 1, {only_key}};

static void wipe(struct buf *secret)
{
    if (secret->data)
        explicit_bzero(secret->data, secret->len);
    buf_clear(secret);
}

void keyring_free(struct keyring *keyring)
{
    if (keyring)
        wipe(&keyring->key);
    free(keyring);
}

DEFINE_CLEANUP(free_keyring, struct keyring, keyring_free)

static int make_key(struct keyring *keyring, const char *path, struct error *err)
{
    keyring->version = KEY_FILE_VERSION;
    AUTO(wipe) struct buf text = {0};
    json_encode(&type_keyring, keyring, 0, &text);
    buf_add_char(&text, '\n');
    return file_replace(path, text.data, text.len, 0600, err);
}

static int read_key(struct keyring *keyring, const char *path, bool store_has_key, struct error *err)
{
    AUTO(wipe) struct buf text = {0};
    if (file_read(path, 4096, &text, err) < 0) {
        if (err->kind != ERROR_NOT_FOUND)
            return -1;
        if (!store_has_key)
            return make_key(keyring, path, err);
        return error_set(
            err, "it is missing, and the stored secrets cannot be read without it. Copy it from another "
                 "server or from a backup, or name it with server { key_file }");
    }
    AUTO(free_keyring) struct keyring *found = NEW(struct keyring);
    int decoded = json_decode(&type_keyring, text.data, text.len, 0, found, NULL);
    if (found->version > KEY_FILE_VERSION)
        return error_set(err, "a newer muster wrote it. Nothing was changed: run that release again");
    if (decoded < 0 || found->key.len != KEY_BYTES)
        return error_set(err, "it does not hold a key that muster made");
    memcpy(keyring->key.data, found->key.data, KEY_BYTES);
    return 0;
}

static uint64_t check_value(const struct keyring *keyring)
{
    uint64_t halves[2][2];
    memcpy(halves, keyring->key.data, KEY_BYTES);
    uint64_t value = hash_keyed(halves[0], halves[1], sizeof halves[1]);
    explicit_bzero(halves, sizeof halves);
    return value;
}

bool keyring_fits(const struct keyring *keyring, const struct state *state)
{
    const struct key_check *known = state_get(state, &key_checks_table, only_key(NULL));
    return known && known->value == check_value(keyring);
}

char *keyring_server_secret(const struct keyring *keyring)
{
    static const char purpose[] = "a server's secret";
    uint64_t halves[2][2];
    memcpy(halves, keyring->key.data, KEY_BYTES);
    char *secret = text_format("%016" PRIx64 "%016" PRIx64, hash_keyed(halves[0], purpose, sizeof purpose),
                               hash_keyed(halves[1], purpose, sizeof purpose));
    explicit_bzero(halves, sizeof halves);
    return secret;
}

void keyring_derive(const struct keyring *keyring, const char *purpose, uint8_t out[KEYRING_DERIVED_BYTES])
{
    if (!HMAC(EVP_sha512(), keyring->key.data, KEY_BYTES, (const uint8_t *)purpose, strlen(purpose), out,
              NULL))
        abort(); /* Only for want of memory. */
}

static int check_key(const struct keyring *keyring, bool store_has_key, struct store *store,
                     struct error *err)
{
    if (store_has_key && !keyring_fits(keyring, store_pending(store)))
        return error_set(err,
                         "it is not the key that the stored secrets were encrypted with. Copy the right one "
                         "from another server or from a backup");
    if (store_has_key)
        return 0;
    AUTO(batch_clear) struct batch batch = batch_start(store_pending(store));
    struct key_check *check = record_new(&type_key_check);
    check->value = check_value(keyring);
    batch_put(&batch, &key_checks_table, check);
    return store_commit(store, &batch, NULL, NULL, err);
}

struct keyring *keyring_new(void)
{
    struct keyring *keyring = NEW(struct keyring);
    entropy_fill(buf_reserve(&keyring->key, KEY_BYTES), KEY_BYTES);
    buf_grow(&keyring->key, KEY_BYTES);
    return keyring;
}

int keyring_load(struct keyring *keyring, const char *path, struct store *store, struct error *err)
{
    bool store_has_key = state_count(store_pending(store), &key_checks_table) > 0;
    if (!store_has_key && !store_is_leading(store))
        return 0;
    if (read_key(keyring, path, store_has_key, err) < 0 || check_key(keyring, store_has_key, store, err) < 0)
        return error_wrap(err, "key file \"%s\"", path);
    return 0;
}

struct keyring *keyring_open(const char *path, struct store *store, struct error *err)
{
    AUTO(free_keyring) struct keyring *keyring = keyring_new();
    return keyring_load(keyring, path, store, err) == 0 ? TAKE(keyring) : NULL;
}

DEFINE_CLEANUP(free_cipher, EVP_CIPHER_CTX, EVP_CIPHER_CTX_free)

/* Writes the tag when sealing, and checks it otherwise. */
static bool run_cipher(const struct keyring *keyring, bool sealing, const char *purpose, const uint8_t *nonce,
                       const void *input, size_t len, uint8_t *tag, struct buf *out)
{
    AUTO(free_cipher) EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
    uint8_t *output = (uint8_t *)buf_reserve(out, len);
    int written;
    bool done =
        cipher &&
        EVP_CipherInit_ex(cipher, EVP_aes_256_gcm(), NULL, (uint8_t *)keyring->key.data, nonce, sealing) &&
        EVP_CipherUpdate(cipher, NULL, &written, (const uint8_t *)purpose, (int)strlen(purpose)) &&
        (len == 0 || EVP_CipherUpdate(cipher, output, &written, input, (int)len)) &&
        (sealing || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_SET_TAG, TAG_BYTES, tag)) &&
        EVP_CipherFinal_ex(cipher, output + len, &written) &&
        (!sealing || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_GET_TAG, TAG_BYTES, tag));
    buf_grow(out, done ? len : 0);
    return done;
}

void keyring_seal(const struct keyring *keyring, const char *purpose, const void *secret, size_t len,
                  struct buf *out)
{
    uint8_t nonce[NONCE_BYTES];
    uint8_t tag[TAG_BYTES];
    entropy_fill(nonce, sizeof nonce);
    buf_add_char(out, SEALED_VERSION);
    buf_add(out, nonce, sizeof nonce);
    if (!run_cipher(keyring, true, purpose, nonce, secret, len, tag, out))
        abort(); /* Only for want of memory, or of AES itself. */
    buf_add(out, tag, sizeof tag);
}

int keyring_unseal(const struct keyring *keyring, const char *purpose, const struct buf *sealed,
                   struct buf *out, struct error *err)
{
    enum {
        HEAD_BYTES = 1 + NONCE_BYTES
    };
    uint8_t *bytes = (uint8_t *)sealed->data;
    if (sealed->len < HEAD_BYTES + TAG_BYTES || bytes[0] != SEALED_VERSION ||
        !run_cipher(keyring, false, purpose, bytes + 1, bytes + HEAD_BYTES,
                    sealed->len - HEAD_BYTES - TAG_BYTES, bytes + sealed->len - TAG_BYTES, out))
        return error_set(err, "the secret of \"%s\" cannot be decrypted with this server's key", purpose);
    return 0;
}
