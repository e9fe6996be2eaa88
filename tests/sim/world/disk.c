/* In place of SQLite: records that outlive their agent, behind a slow sync that may fail. */
#include "sim/world/world.h"

struct disk {
    struct backend backend;
    struct host *host;
    MAP(struct buf) records;
    uint64_t index;
    nanos failing_until;

    struct timer sync;
    const struct batch *batches;
    size_t count;
    backend_done_fn *done;
    void *context;
};

static int load(struct backend *backend, backend_record_fn *each, void *context, uint64_t *index,
                struct error *err)
{
    struct disk *disk = CONTAINER_OF(backend, struct disk, backend);
    *index = disk->index;
    vec_each (record, &disk->records)
        if (each(context, record->key, record->value.data, record->value.len, NULL, err) < 0)
            return -1;
    return 0;
}

static void apply(struct disk *disk)
{
    for (const struct batch *batch = disk->batches; batch < disk->batches + disk->count; batch++) {
        vec_each (change, &batch->changes) {
            struct buf *value = map_put(&disk->records, change->key);
            if (change->after) {
                buf_truncate(value, 0);
                buf_add(value, change->stored.data, change->stored.len);
            } else {
                buf_clear(value);
                map_remove(&disk->records, change->key);
            }
            disk->index = batch->index;
        }
    }
}

static void on_synced(struct timer *timer)
{
    static const struct error full = {ERROR_UNAVAILABLE, .message = "write: No space left on device"};
    struct disk *disk = CONTAINER_OF(timer, struct disk, sync);
    bool fails = world.now < disk->failing_until;
    if (!fails)
        apply(disk);
    disk->host->wrote_at = world.now;
    disk->done(disk->context, fails ? &full : NULL);
}

static void start_write(struct backend *backend, const struct batch *batches, size_t count,
                        backend_done_fn *done, void *context)
{
    struct disk *disk = CONTAINER_OF(backend, struct disk, backend);
    disk->batches = batches;
    disk->count = count;
    disk->done = done;
    disk->context = context;
    if (!disk->host->is_dying)
        disk->host->wrote_at = world.now;
    timer_set_after(&disk->sync, up_to(20 * MILLISECOND), on_synced);
}

static void keep_records(UNUSED struct backend *backend)
{
}

struct backend *sqlite_backend_open(UNUSED const char *path, UNUSED enum sqlite_safety safety,
                                    UNUSED struct error *err)
{
    return &world.current->disk->backend;
}

struct disk *disk_new(struct host *host)
{
    static const struct backend_ops ops = {.load = load, .write = start_write, .close = keep_records};
    struct disk *disk = NEW(struct disk);
    disk->backend = (struct backend){.ops = &ops, .name = "the disk"};
    disk->host = host;
    return disk;
}

void disk_free(struct disk *disk)
{
    vec_each (record, &disk->records)
        buf_clear(&record->value);
    map_clear(&disk->records);
    free(disk);
}

void disk_cut_power(struct disk *disk)
{
    if (timer_is_set(&disk->sync) && world.now >= disk->failing_until && chance(50))
        apply(disk);
}

void disk_humour(struct disk *disk)
{
    if (!timer_is_set(&disk->sync))
        return;
    timer_stop(&disk->sync);
    disk->done(disk->context, NULL);
}

void disk_fail_until(struct disk *disk, nanos time)
{
    disk->failing_until = MAX(disk->failing_until, time);
}

bool disk_damage(struct disk *disk, const char *key)
{
    struct buf *value = map_find(&disk->records, key);
    if (value)
        buf_truncate(value, below(value->len));
    return value != NULL;
}

const char *disk_any_key(const struct disk *disk, const char *spared)
{
    vec_each (record, &disk->records)
        if (!text_equal(record->key, spared))
            return record->key;
    return NULL;
}
