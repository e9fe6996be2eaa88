#include "store/etcd_mirror.h"

#define PAGE_TIMEOUT (30 * SECOND)

enum {
    PAGE_RECORDS = 1024
};

DEFINE_CLEAR(pairs_clear, struct etcd_pairs, type_etcd_pairs)

nanos etcd_retry_delay(unsigned failures)
{
    return MIN((10 * MILLISECOND) << MIN(failures, 10U), 250 * MILLISECOND);
}

static void on_retry(struct timer *retry)
{
    etcd_mirror_start(CONTAINER_OF(retry, struct etcd_mirror, retry));
}

static void try_again(struct etcd_mirror *mirror, const struct error *err)
{
    etcd_mirror_stop(mirror);
    timer_set_after(&mirror->retry, etcd_retry_delay(mirror->failures++), on_retry);
    if (err && mirror->failed)
        mirror->failed(mirror, err);
}

static void on_message(struct etcd_call *call, struct etcd_reply *reply, const struct error *err)
{
    struct etcd_mirror *mirror = CONTAINER_OF(call, struct etcd_mirror, call);
    if (err || reply->canceled) {
        if (!err || err->kind != ERROR_UNAVAILABLE)
            mirror->revision = 0; /* What it needs has been compacted, or is too much for one message. */
        try_again(mirror, err);
        return;
    }
    mirror->failures = 0;
    unsigned serial = call->serial;
    for (size_t at = 0; at < reply->events.len && call->serial == serial;) {
        AUTO(pairs_clear) struct etcd_pairs pairs = {0};
        int64_t revision = etcd_number(reply->events.items[at].pair.mod_revision);
        for (; at < reply->events.len && etcd_number(reply->events.items[at].pair.mod_revision) == revision;
             at++) {
            struct etcd_event *event = &reply->events.items[at];
            event->pair.is_deleted = text_equal(event->type, "DELETE");
            vec_push(&pairs, event->pair);
            event->pair = (struct etcd_pair){0};
        }
        if (revision > mirror->revision) {
            mirror->revision = revision;
            mirror->changed(mirror, &pairs, false);
        }
    }
}

/* From the revision that it has, and not the next: a watch that starts exactly where etcd has compacted is
 * not refused, but misses the deletions made there. */
static void watch(struct etcd_mirror *mirror)
{
    AUTO(buf_clear) struct buf body = {0};
    struct json_writer json = {.out = &body};
    etcd_begin_operation(&json, "create_request");
    etcd_write_range(&json, mirror->prefix, NULL);
    json_int(json_key(&json, "start_revision"), mirror->revision);
    etcd_end_operation(&json);
    etcd_watch_start(&mirror->call, mirror->client, &body, on_message);
}

static void list_page(struct etcd_mirror *mirror);

static void on_page(struct etcd_call *call, struct etcd_reply *reply, const struct error *err)
{
    struct etcd_mirror *mirror = CONTAINER_OF(call, struct etcd_mirror, call);
    if (err && err->kind == ERROR_TOO_LARGE && mirror->page_size > 1) {
        mirror->page_size /= 2;
        list_page(mirror);
        return;
    }
    if (err) {
        try_again(mirror, err);
        return;
    }
    if (!mirror->listed_revision)
        mirror->listed_revision = etcd_number(reply->header.revision);
    vec_each (pair, &reply->pairs)
        vec_push(&mirror->listed, *pair);
    vec_clear(&reply->pairs);
    if (reply->more) {
        list_page(mirror);
        return;
    }
    AUTO(pairs_clear) struct etcd_pairs all = mirror->listed;
    mirror->listed = (struct etcd_pairs){0};
    mirror->revision = mirror->listed_revision;
    watch(mirror);
    mirror->changed(mirror, &all, true);
}

static void list_page(struct etcd_mirror *mirror)
{
    AUTO(buf_clear) struct buf from = {0};
    if (mirror->listed.len > 0) {
        const struct buf *last = &mirror->listed.items[mirror->listed.len - 1].key;
        buf_add(&from, last->data, last->len + 1); /* With its NUL, it is the least key after that one. */
    }
    AUTO(buf_clear) struct buf body = {0};
    struct json_writer json = {.out = &body};
    json_begin_object(&json);
    etcd_write_range(&json, mirror->prefix, from.len > 0 ? &from : NULL);
    json_int(json_key(&json, "limit"), mirror->page_size);
    json_int(json_key(&json, "revision"), mirror->listed_revision);
    json_end_object(&json);
    etcd_call_start(&mirror->call, mirror->client, "/v3/kv/range", &body, PAGE_TIMEOUT, on_page);
}

void etcd_mirror_start(struct etcd_mirror *mirror)
{
    etcd_mirror_stop(mirror);
    mirror->page_size = PAGE_RECORDS;
    if (mirror->revision > 0)
        watch(mirror);
    else
        list_page(mirror);
}

void etcd_mirror_stop(struct etcd_mirror *mirror)
{
    etcd_call_cancel(&mirror->call);
    timer_stop(&mirror->retry);
    pairs_clear(&mirror->listed);
    mirror->listed_revision = 0;
}
