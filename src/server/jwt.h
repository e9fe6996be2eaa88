/* JSON Web Tokens, signed with ES256.
 *
 * The key is worked out from the servers' key file at each use. So every server has the same one, none is
 * stored, and a cluster that signs nothing pays nothing. */
#pragma once

#include "base/json.h"
#include "store/keyring.h"

/* `claims` is JSON. The caller frees the token. */
char *jwt_sign(const struct keyring *keyring, const char *claims);
/* Adds the claims to `out`, if these servers signed them. */
bool jwt_open(const struct keyring *keyring, const char *token, struct buf *out);
/* The public key, as a JSON Web Key Set. */
void jwt_write_keys(const struct keyring *keyring, struct json_writer *json);
