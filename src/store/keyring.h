/* The servers' key, under which secrets are stored. It lives in a file that servers share, and that no
 * store or snapshot holds. The store keeps only a check value, so that a wrong key stops the start. */
#pragma once

#include "store/store.h"

extern const struct table key_checks_table;

struct keyring;

/* Reads the key file; or makes it, if the store has never had a key. The store has key_checks_table. */
struct keyring *keyring_open(const char *path, struct store *store, struct error *err);
/* The same in two steps, for a store that servers share. Only its leader makes a key, so until the store has
 * one, loading does nothing on the others: try again when the store changes. */
struct keyring *keyring_new(void);
int keyring_load(struct keyring *keyring, const char *path, struct store *store, struct error *err);
/* Whether the secrets in that state are under this key. */
bool keyring_fits(const struct keyring *keyring, const struct state *state);
/* A text that only the holders of the key can know, and that tells nothing of it. */
char *keyring_server_secret(const struct keyring *keyring);
/* The same as bytes, which differ for each `purpose`: to make another key from. */
enum {
    KEYRING_DERIVED_BYTES = 64
};
void keyring_derive(const struct keyring *keyring, const char *purpose, uint8_t out[KEYRING_DERIVED_BYTES]);
/* Accepts NULL. */
void keyring_free(struct keyring *keyring);

/* AES-256-GCM. Both append to `out`. `purpose` names the record, such as "variables/default/db", and
 * must be the same for both, so that a secret cannot be moved into another record. */
void keyring_seal(const struct keyring *keyring, const char *purpose, const void *secret, size_t len,
                  struct buf *out);
int keyring_unseal(const struct keyring *keyring, const char *purpose, const struct buf *sealed,
                   struct buf *out, struct error *err);
