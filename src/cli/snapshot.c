/* `operator snapshot`: backups of all that the servers hold. */
#include "store/snapshot.h"
#include "base/entropy.h"
#include "base/file.h"
#include "cli/client.h"
#include "cli/output.h"

#include <string.h>

#define SNAPSHOT_PATH "/v1/operator/snapshot"
#define PIECE_BYTES ((size_t)2 * 1024 * 1024)
#define CALL_TIMEOUT (30 * MINUTE)

static int call(struct client *client, const char *path, struct http_call_options options,
                struct http_response *response)
{
    AUTO(free_text) char *target = client_target(client, path);
    options.target = target;
    options.timeout = CALL_TIMEOUT;
    struct net_failure failure;
    bool failed = http_call_wait(client->http, &options, response, &failure) < 0;
    return client_judge(client, response, failed ? &failure : NULL);
}

static int read_snapshot(const char *path, struct buf *text, struct snapshot *snapshot, struct error *err)
{
    if (file_read(path, SNAPSHOT_MAX_BYTES, text, err) < 0)
        return -1;
    return snapshot_parse(buf_text(text), text->len, snapshot, err) < 0 ? error_wrap(err, "%s", path) : 0;
}

static int save(struct client *client)
{
    const char *path = operand(client->invocation, 0);
    AUTO(http_response_clear) struct http_response response = {0};
    AUTO(snapshot_clear) struct snapshot snapshot = {0};
    if (call(client, flag_is_on(client->invocation, "stale") ? SNAPSHOT_PATH "?stale" : SNAPSHOT_PATH,
             (struct http_call_options){.max_body_bytes = SNAPSHOT_MAX_BYTES}, &response) < 0 ||
        snapshot_parse(buf_text(&response.body), response.body.len, &snapshot, &client->err) < 0 ||
        file_replace(path, response.body.data, response.body.len, 0600, &client->err) < 0)
        return -1;
    say("State file written to %s\n", path);
    return 0;
}

static int restore(struct client *client)
{
    AUTO(buf_clear) struct buf text = {0};
    AUTO(snapshot_clear) struct snapshot snapshot = {0};
    if (read_snapshot(operand(client->invocation, 0), &text, &snapshot, &client->err) < 0)
        return -1;
    struct uuid upload = entropy_uuid();
    for (size_t at = 0; at < text.len; at += PIECE_BYTES) {
        AUTO(free_text)
        char *path = text_format(SNAPSHOT_PATH "?upload=%s&offset=%zu&size=%zu", upload.text, at, text.len);
        struct http_call_options piece = {"PUT", .content_type = "application/octet-stream",
                                          .body = text.data + at,
                                          .body_len = MIN(PIECE_BYTES, text.len - at)};
        AUTO(http_response_clear) struct http_response response = {0};
        if (call(client, path, piece, &response) < 0)
            return -1;
    }
    say("Snapshot Restored\n");
    return 0;
}

struct table_use {
    int64_t count, bytes;
};

static void print_tables(const struct raw_records *records)
{
    MAP(struct table_use) tables = {0};
    vec_each (record, records) {
        AUTO(free_text) char *name = mem_dup(record->key, strcspn(record->key, "/"));
        struct table_use *use = map_put(&tables, name);
        use->count++;
        use->bytes += (int64_t)record->value.len;
    }
    struct grid grid = {0};
    grid_row(&grid, "Type", "Count", "Size");
    vec_each (table, &tables)
        grid_row(&grid, table->key, int_text(table->value.count).text, bytes_text(table->value.bytes).text);
    say("\n");
    grid_print(&grid);
    map_clear(&tables);
}

static int inspect(const struct invocation *invocation)
{
    AUTO(buf_clear) struct buf text = {0};
    AUTO(snapshot_clear) struct snapshot snapshot = {0};
    struct error err;
    if (read_snapshot(operand(invocation, 0), &text, &snapshot, &err) < 0)
        return fail_with(&err);
    struct grid grid = {0};
    grid_row(&grid, "Size", int_text((int64_t)text.len).text);
    grid_row(&grid, "Index", int_text((int64_t)snapshot.facts.index).text);
    grid_row(&grid, "Version", int_text(SNAPSHOT_VERSION).text);
    grid_row(&grid, "Taken", when_text(snapshot.facts.time).text);
    grid_row(&grid, "Build", snapshot.facts.build);
    grid_print_pairs(&grid);
    print_tables(&snapshot.records);
    return 0;
}

static const struct flag save_flags[] = {
    {"stale", NULL, "Let any server answer from what it has, as when there is no leader"},
    {0},
};

const struct command snapshot_commands[] = {
    {
        .name = "operator snapshot save",
        ONE_OPERAND("FILE"),
        .summary = "Back up all that the servers hold",
        .details =
            "Secrets in it are encrypted under the servers' key file, which it does not hold: keep a copy "
            "of that too.",
        .example = "muster operator snapshot save backup.snap",
        .flags = {save_flags, client_flags},
        .ask = save,
    },
    {
        .name = "operator snapshot restore",
        ONE_OPERAND("FILE"),
        .summary = "Put a backup in place of all that the servers hold",
        .details =
            "Tasks that the snapshot does not know are stopped. The servers need the key file of those "
            "that it was taken from.",
        .example = "muster operator snapshot restore backup.snap",
        .flags = {client_flags},
        .ask = restore,
    },
    {
        .name = "operator snapshot inspect",
        ONE_OPERAND("FILE"),
        .summary = "Check a backup, and show what it holds",
        .example = "muster operator snapshot inspect backup.snap",
        .run = inspect,
    },
    {0},
};
