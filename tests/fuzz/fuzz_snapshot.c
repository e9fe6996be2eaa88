#include "fuzz/fuzz.h"

#include "base/encoding.h"
#include "base/log.h"
#include "state/catalog_tables.h"
#include "state/workload_tables.h"
#include "store/load.h"
#include "store/snapshot.h"

#include <openssl/sha.h>

/* Each input is given its checksum, which no fuzzer would find. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint8_t sum[SHA256_DIGEST_LENGTH];
    AUTO(buf_clear) struct buf text = {0};
    buf_add(&text, data, size);
    buf_add_text(&text, "sha256 ");
    buf_add_hex(&text, SHA256(data, size, sum), sizeof sum);
    buf_add_char(&text, '\n');

    struct error err;
    AUTO(snapshot_clear) struct snapshot snapshot = {0};
    if (snapshot_parse(text.data, text.len, &snapshot, &err) < 0)
        return 0;
    AUTO(free_state)
    struct state *state = state_new((const struct table *const[]){WORKLOAD_TABLES, CATALOG_TABLES, NULL});
    AUTO(batch_clear) struct batch changes = {0};
    AUTO(strlist_clear) struct strlist damaged = {0};
    log_threshold = LOG_OFF;
    store_load_changes("snapshot", &snapshot.records, true, state, &changes, &damaged, &err);
    return 0;
}
