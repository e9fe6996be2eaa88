/* The leader's transactions. Each holds only if the leader's key is still of this term, and if the head is
 * as the last one left it. So sending one again is safe, and the head says whether it was made. */
#include "store/etcd_internal.h"

#include <string.h>

#define WRITE_TIMEOUT (10 * SECOND)
#define COMPACTION_INTERVAL (5 * MINUTE)
#define COMPACTION_BYTES ((size_t)16 * 1024 * 1024)

enum {
    GROUP_OPERATIONS = 64 /* etcd takes 128 operations, but also 64 nested transactions of 64. */
};

struct transaction_text {
    struct json_writer json;
    size_t in_group;
};

static struct etcd_backend *owner_of(struct etcd_writer *writer)
{
    return CONTAINER_OF(writer, struct etcd_backend, writer);
}

static struct transaction_text begin_transaction(struct etcd_backend *self)
{
    struct transaction_text text = {.json.out = &self->writer.body};
    struct json_writer *json = &text.json;
    buf_clear(json->out);
    json_begin_object(json);
    json_begin_array(json_key(json, "compare"));
    etcd_write_unchanged(json, self->leader_key, self->term);
    etcd_write_unchanged(json, self->head_key, self->head_revision);
    json_end_array(json);
    json_begin_array(json_key(json, "failure"));
    etcd_write_get(json, self->head_key);
    json_end_array(json);
    json_begin_array(json_key(json, "success"));
    return text;
}

static void end_group(struct transaction_text *text)
{
    if (text->in_group == 0)
        return;
    json_end_array(&text->json);
    etcd_end_operation(&text->json);
    text->in_group = 0;
}

/* A NULL `value` deletes the key, and a NULL `key` all under the prefix. */
static void add_operation(struct transaction_text *text, const char *prefix, const char *key,
                          const struct buf *value)
{
    struct json_writer *json = &text->json;
    if (text->in_group++ == 0) {
        etcd_begin_operation(json, "request_txn");
        json_begin_array(json_key(json, "success"));
    }
    if (value) {
        etcd_write_put(json, prefix, key, value, NULL);
    } else {
        etcd_begin_operation(json, "request_delete_range");
        if (key)
            etcd_write_key(json, prefix, key);
        else
            etcd_write_range(json, prefix, NULL);
        etcd_end_operation(json);
    }
    if (text->in_group == GROUP_OPERATIONS)
        end_group(text);
}

static void send_transaction(struct timer *retry);

static void commit(struct etcd_backend *self, struct transaction_text *text, uint64_t generation,
                   uint64_t index)
{
    struct etcd_writer *writer = &self->writer;
    writer->head = (struct etcd_head){ETCD_FORMAT, generation, index, self->term, writer->head.serial + 1};
    buf_clear(&writer->head_text);
    json_encode(&type_etcd_head, &writer->head, 0, &writer->head_text);
    end_group(text);
    etcd_write_put(&text->json, self->head_key, "", &writer->head_text, NULL);
    json_end_array(&text->json);
    json_end_object(&text->json);
    writer->failures = 0;
    writer->may_be_in_flight = false;
    send_transaction(&writer->retry);
}

/* Fills the idle generation in as many transactions as it takes, and then switches to it in one. */
static void stage_replacement(struct etcd_backend *self)
{
    struct etcd_writer *writer = &self->writer;
    uint64_t live = self->head.generation, idle = !live;
    struct transaction_text text = begin_transaction(self);
    if (writer->staged == writer->replacement->len) {
        add_operation(&text, self->generation_prefixes[live], NULL, NULL);
        commit(self, &text, idle, writer->replacement_index);
        return;
    }
    for (size_t count = 0, bytes = 0; writer->staged < writer->replacement->len; count++, writer->staged++) {
        const struct raw_record *record = &writer->replacement->items[writer->staged];
        bytes += strlen(record->key) + record->value.len;
        if (count > 0 && (count == BATCH_MAX_RECORDS || bytes > BATCH_MAX_BYTES))
            break;
        add_operation(&text, self->generation_prefixes[idle], record->key, &record->value);
    }
    commit(self, &text, live, self->head.index);
}

static void on_compacted(UNUSED struct etcd_call *call, UNUSED struct etcd_reply *reply,
                         UNUSED const struct error *err)
{
    /* If it failed, the next one does its work. */
}

/* Up to the last mark only, so that a follower which is a little behind need not list everything. */
static void compact(struct etcd_backend *self)
{
    struct etcd_writer *writer = &self->writer;
    AUTO(buf_clear) struct buf body = {0};
    struct json_writer json = {.out = &body};
    json_begin_object(&json);
    json_int(json_key(&json, "revision"), writer->mark_revision);
    json_end_object(&json);
    etcd_call_start(&writer->compaction, self->client, "/v3/kv/compaction", &body, WRITE_TIMEOUT,
                    on_compacted);
    writer->mark_revision = self->mirror.revision;
    writer->mark_time = clock_monotonic();
    writer->bytes_since_mark = 0;
}

static void finish(struct etcd_writer *writer, const struct error *err)
{
    buf_clear(&writer->body);
    writer->replacement = NULL;
    TAKE(writer->done)(writer->context, err);
}

static void succeed(struct etcd_backend *self, int64_t revision)
{
    struct etcd_writer *writer = &self->writer;
    bool has_switched = writer->head.generation != self->head.generation;
    self->head = writer->head;
    self->head_revision = self->mirror.revision = revision;
    writer->bytes_since_mark += writer->body.len;
    if (writer->bytes_since_mark > COMPACTION_BYTES ||
        clock_monotonic() - writer->mark_time > COMPACTION_INTERVAL)
        compact(self);
    if (writer->replacement && !has_switched)
        stage_replacement(self);
    else
        finish(writer, NULL);
}

/* True if the head in the reply is this transaction's, which has then been dealt with. */
static bool succeed_if_made(struct etcd_backend *self, const struct etcd_reply *reply)
{
    const struct etcd_pair *head = reply ? etcd_found(reply) : NULL;
    bool was_made = head && buf_equal(&head->value, &self->writer.head_text);
    if (was_made)
        succeed(self, etcd_number(head->mod_revision));
    return was_made;
}

static void on_head_read(struct etcd_call *call, struct etcd_reply *reply, const struct error *err)
{
    struct etcd_writer *writer = CONTAINER_OF(call, struct etcd_writer, call);
    struct etcd_backend *self = owner_of(writer);
    if (succeed_if_made(self, reply))
        return;
    if (err || writer->may_be_in_flight) {
        election_resign(self->election, writer->refusal.message);
        return;
    }
    if (writer->mark_revision < self->mirror.revision)
        compact(self); /* So that defragmenting a full etcd gains something. */
    finish(writer, &writer->refusal);
}

/* etcd makes the transaction that fills it up, and refuses it all the same. */
static void check_refusal(struct etcd_backend *self, const struct error *err)
{
    self->writer.refusal = *err;
    self->writer.refusal.kind = ERROR_UNAVAILABLE;
    AUTO(buf_clear) struct buf body = {0};
    struct json_writer json = {.out = &body};
    json_begin_object(&json);
    etcd_write_key(&json, self->head_key, "");
    json_end_object(&json);
    etcd_call_start(&self->writer.call, self->client, "/v3/kv/range", &body, WRITE_TIMEOUT, on_head_read);
}

static void on_answer(struct etcd_call *call, struct etcd_reply *reply, const struct error *err)
{
    struct etcd_writer *writer = CONTAINER_OF(call, struct etcd_writer, call);
    struct etcd_backend *self = owner_of(writer);
    if (err && err->kind == ERROR_UNAVAILABLE) {
        writer->may_be_in_flight = true; /* It is tried until it has an answer, or the lease runs out. */
        timer_set_after(&writer->retry, etcd_retry_delay(writer->failures++), send_transaction);
    } else if (err) {
        check_refusal(self, err);
    } else if (reply->succeeded) {
        succeed(self, etcd_number(reply->header.revision));
    } else if (!succeed_if_made(self, reply)) {
        election_resign(self->election, "etcd refused a write, since its term is over");
    }
}

static void send_transaction(struct timer *retry)
{
    struct etcd_writer *writer = CONTAINER_OF(retry, struct etcd_writer, retry);
    etcd_call_start(&writer->call, owner_of(writer)->client, "/v3/kv/txn", &writer->body, WRITE_TIMEOUT,
                    on_answer);
}

void etcd_write(struct backend *backend, const struct batch *batches, size_t count, backend_done_fn *done,
                void *context)
{
    struct etcd_backend *self = CONTAINER_OF(backend, struct etcd_backend, backend);
    self->writer.done = done;
    self->writer.context = context;
    struct transaction_text text = begin_transaction(self);
    /* etcd refuses a key twice in a transaction, so each has its last value only. */
    AUTO(dict_clear) struct dict written = {0};
    uint64_t index = 0;
    for (size_t i = count; i-- > 0;) {
        vec_each (change, &batches[i].changes) {
            index = MAX(index, batches[i].index);
            if (!dict_put(&written, change->key, self))
                add_operation(&text, self->generation_prefixes[self->head.generation], change->key,
                              change->after ? &change->stored : NULL);
        }
    }
    commit(self, &text, self->head.generation, index);
}

void etcd_replace(struct backend *backend, const struct raw_records *records, uint64_t index,
                  backend_done_fn *done, void *context)
{
    struct etcd_backend *self = CONTAINER_OF(backend, struct etcd_backend, backend);
    struct etcd_writer *writer = &self->writer;
    writer->done = done;
    writer->context = context;
    writer->replacement = records;
    writer->replacement_index = index;
    writer->staged = 0;
    /* An earlier one may have been left half done. */
    struct transaction_text text = begin_transaction(self);
    add_operation(&text, self->generation_prefixes[!self->head.generation], NULL, NULL);
    commit(self, &text, self->head.generation, self->head.index);
}

void etcd_writer_stop(struct etcd_writer *writer)
{
    etcd_call_cancel(&writer->call);
    etcd_call_cancel(&writer->compaction);
    timer_stop(&writer->retry);
    buf_clear(&writer->body);
    buf_clear(&writer->head_text);
    writer->done = NULL;
    writer->replacement = NULL;
}
