#include "server/secret_hash.h"

#include "base/encoding.h"
#include "base/text.h"

#include <openssl/sha.h>
#include <string.h>

char *secret_hash(const char *secret)
{
    uint8_t digest[SHA256_DIGEST_LENGTH];
    SHA256_CTX context;
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    /* The newer interface would load OpenSSL's providers, which costs a megabyte and milliseconds. */
    SHA256_Init(&context);
    SHA256_Update(&context, text_or_empty(secret), strlen(text_or_empty(secret)));
    SHA256_Final(digest, &context);
#pragma GCC diagnostic pop
    struct buf hex = {0};
    buf_add_hex(&hex, digest, sizeof digest);
    return buf_take(&hex);
}
