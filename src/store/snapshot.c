#include "store/snapshot.h"

#include "base/encoding.h"
#include "base/json.h"
#include "state/stored.h"

#include <inttypes.h>
#include <openssl/evp.h>
#include <string.h>

#define MAGIC "muster-snapshot "
#define CHECKSUM_LABEL "sha256 "
#define PIECE_BYTES ((size_t)64 * 1024)

enum {
    DIGEST_BYTES = 32,
    TRAILER_BYTES = sizeof CHECKSUM_LABEL + 2 * (size_t)DIGEST_BYTES
};

static const struct field facts_fields[] = {
    {"Index", NULL, &type_uint, offsetof(struct snapshot_facts, index)},
    {"Time", NULL, &type_time, offsetof(struct snapshot_facts, time)},
    {"Build", NULL, &type_string, offsetof(struct snapshot_facts, build)},
    {0},
};
static const struct type type_facts = STRUCT_TYPE(struct snapshot_facts, facts_fields);

struct held_record {
    const struct table *table;
    const void *record;
};

struct snapshot_writer {
    struct snapshot_facts facts;
    VEC(struct held_record) records;
    size_t written;
    EVP_MD_CTX *digest; /* NULL before the first lines. */
};

static EVP_MD_CTX *start_digest(void)
{
    EVP_MD_CTX *digest = EVP_MD_CTX_new();
    if (!digest || !EVP_DigestInit_ex(digest, EVP_sha256(), NULL))
        abort(); /* Only for want of memory, or of SHA-256 itself. */
    return digest;
}

static void add_trailer(EVP_MD_CTX *digest, struct buf *out)
{
    uint8_t sum[DIGEST_BYTES];
    EVP_DigestFinal_ex(digest, sum, NULL);
    buf_add_text(out, CHECKSUM_LABEL);
    buf_add_hex(out, sum, sizeof sum);
    buf_add_char(out, '\n');
}

struct snapshot_writer *snapshot_writer_new(const struct state *state, nanos wall_time)
{
    struct snapshot_writer *writer = NEW(struct snapshot_writer);
    writer->facts = (struct snapshot_facts){state_index(state), wall_time, (char *)MUSTER_VERSION};
    const struct table *table;
    for (size_t i = 0; (table = state_table_at(state, i)); i++)
        cursor_each (record, struct record, state_all(state, table))
            vec_push(&writer->records, (struct held_record){table, record_ref(record)});
    return writer;
}

bool snapshot_writer_next(struct snapshot_writer *writer, struct buf *out)
{
    size_t start = out->len;
    if (!writer->digest) {
        writer->digest = start_digest();
        buf_printf(out, MAGIC "%d\n", SNAPSHOT_VERSION);
        json_encode(&type_facts, &writer->facts, 0, out);
        buf_add_char(out, '\n');
    }
    for (; writer->written < writer->records.len && out->len - start < PIECE_BYTES; writer->written++) {
        const struct held_record *held = &writer->records.items[writer->written];
        table_key_text(held->table, held->table->keys[BY_KEY](held->record), out);
        buf_add_char(out, ' ');
        stored_encode(held->table, held->record, out);
        buf_add_char(out, '\n');
    }
    EVP_DigestUpdate(writer->digest, out->data + start, out->len - start);
    if (writer->written < writer->records.len)
        return true;
    add_trailer(writer->digest, out);
    return false;
}

void snapshot_writer_free(struct snapshot_writer *writer)
{
    vec_each (held, &writer->records)
        record_unref(held->record);
    vec_clear(&writer->records);
    EVP_MD_CTX_free(writer->digest);
    free(writer);
}

void snapshot_clear(struct snapshot *snapshot)
{
    type_clear(&type_facts, &snapshot->facts);
    raw_records_clear(&snapshot->records);
}

static int damaged(const char *how, struct error *err)
{
    return error_of_kind(err, ERROR_INVALID,
                         "the snapshot is damaged: %s. Copy it again, or use an earlier one", how);
}

static int check_version(const char *text, size_t len, struct error *err)
{
    AUTO(free_text) char *line = mem_dup(text, MIN(len, 64));
    line[strcspn(line, "\r\n")] = '\0';
    uint64_t version = 0;
    if (!text_to_uint(text_after(line, MAGIC), &version) || version == 0)
        return error_of_kind(
            err, ERROR_INVALID,
            "this is not a snapshot of muster's. Take one with `muster operator snapshot save`; "
            "from Nomad, submit the jobs again instead");
    if (version > SNAPSHOT_VERSION)
        return error_of_kind(err, ERROR_INVALID,
                             "a newer muster wrote the snapshot (format version %" PRIu64
                             ", and this release knows %d). Use that release",
                             version, SNAPSHOT_VERSION);
    return 0;
}

static bool has_right_checksum(const char *text, size_t len)
{
    if (len <= TRAILER_BYTES)
        return false;
    EVP_MD_CTX *digest = start_digest();
    EVP_DigestUpdate(digest, text, len - TRAILER_BYTES);
    AUTO(buf_clear) struct buf trailer = {0};
    add_trailer(digest, &trailer);
    EVP_MD_CTX_free(digest);
    return memcmp(trailer.data, text + len - TRAILER_BYTES, TRAILER_BYTES) == 0;
}

static bool read_line(const char *line, size_t len, size_t number, struct snapshot *snapshot)
{
    if (number == 1)
        return true;
    if (number == 2)
        return json_decode(&type_facts, line, len, 0, &snapshot->facts, NULL) == 0;
    const char *space = memchr(line, ' ', len);
    if (!space || space == line + len - 1)
        return false;
    struct raw_record *record = vec_add(&snapshot->records);
    record->key = mem_dup(line, (size_t)(space - line));
    buf_add(&record->value, space + 1, (size_t)(line + len - space - 1));
    return true;
}

int snapshot_parse(const char *text, size_t len, struct snapshot *snapshot, struct error *err)
{
    if (check_version(text, len, err) < 0)
        return -1;
    if (!has_right_checksum(text, len))
        return damaged("it was cut short or changed, since its checksum is wrong", err);
    const char *limit = text + len - TRAILER_BYTES;
    for (size_t number = 1; text < limit; number++) {
        const char *end = memchr(text, '\n', (size_t)(limit - text));
        if (!end || !read_line(text, (size_t)(end - text), number, snapshot)) {
            snapshot_clear(snapshot);
            AUTO(free_text) char *how = text_format("line %zu cannot be read", number);
            return damaged(how, err);
        }
        text = end + 1;
    }
    return 0;
}
