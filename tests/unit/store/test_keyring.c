#include "unit/unit.h"

#include "base/file.h"
#include "store/keyring.h"

#include <string.h>
#include <unistd.h>

TEST(a_secret_opens_only_with_its_key_and_purpose)
{
    loop_init();
    AUTO(free_text)
    char *directory = mkdtemp(text_format("%s/keys-XXXXXX", text_or(getenv("TMPDIR"), "/tmp")));
    AUTO(free_text) char *path = text_format("%s/key", directory);
    const struct table *const tables[] = {&key_checks_table, NULL};
    struct store *store = store_open(sqlite_backend_open(":memory:", SQLITE_THROWAWAY, NULL), tables, NULL);
    struct store *other = store_open(sqlite_backend_open(":memory:", SQLITE_THROWAWAY, NULL), tables, NULL);
    struct error err;

    struct keyring *keyring = keyring_open(path, store, &err);
    AUTO(buf_clear) struct buf sealed = {0};
    keyring_seal(keyring, "a", "hunter2", 7, &sealed);
    assert_null(memmem(sealed.data, sealed.len, "hunter2", 7));
    keyring_free(keyring);

    keyring = keyring_open(path, store, &err);
    AUTO(buf_clear) struct buf opened = {0};
    assert_int_equal(keyring_unseal(keyring, "b", &sealed, &opened, &err), -1);
    assert_int_equal(keyring_unseal(keyring, "a", &sealed, &opened, &err), 0);
    assert_string_equal(opened.data, "hunter2");
    sealed.data[14] ^= 1;
    assert_int_equal(keyring_unseal(keyring, "a", &sealed, &opened, &err), -1);
    keyring_free(keyring);

    unlink(path);
    assert_null(keyring_open(path, store, &err));
    assert_contains(err.message, "it is missing");
    keyring_free(keyring_open(path, other, &err));
    assert_null(keyring_open(path, store, &err));
    assert_contains(err.message, "it is not the key");

    store_close(store);
    store_close(other);
    directory_remove(directory, NULL);
    loop_finish();
}
