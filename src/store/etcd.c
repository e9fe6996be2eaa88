#include "store/etcd_internal.h"

#include "base/log.h"
#include "store/sharing.h"

#include <inttypes.h>

#define AT(member) offsetof(struct etcd_head, member)
static const struct field head_fields[] = {
    {"Format", NULL, &type_uint, AT(format)}, {"Generation", NULL, &type_uint, AT(generation)},
    {"Index", NULL, &type_uint, AT(index)},   {"Term", NULL, &type_int, AT(term)},
    {"Serial", NULL, &type_uint, AT(serial)}, {0},
};
#undef AT
const struct type type_etcd_head = STRUCT_TYPE(struct etcd_head, head_fields);

static const struct error rewound = {
    ERROR_CONFLICT,
    .message =
        "etcd has lost writes that this server has seen: it was emptied, or restored from a backup. To "
        "carry on from what it holds now, start the server again"};

static void stop_leading(struct etcd_backend *self)
{
    static const struct error unknown = {
        ERROR_UNAVAILABLE,
        .message =
            "this server ceased to be the leader during the write, which may or may not have been made"};
    if (!self->term)
        return;
    self->term = 0;
    etcd_writer_stop(&self->writer);
    /* A write of unknown outcome shows up on the watch if it was made. */
    if (!self->is_halted)
        etcd_mirror_start(&self->mirror);
    store_follow(self->store, &unknown);
}

static void halt(struct etcd_backend *self, const struct error *why)
{
    self->is_halted = true;
    etcd_mirror_stop(&self->mirror);
    if (self->election)
        election_halt(self->election);
    stop_leading(self);
    self->halted(self->context, why);
}

/* A winner leads only once it has all that was written before its term. */
static void follow_seat(struct etcd_backend *self)
{
    if (self->term != self->seat.term)
        stop_leading(self);
    if (!self->seat.term || (!self->term && self->mirror.revision < self->seat.witness))
        return;
    if (!self->term) {
        log_info("cluster", "this server is the leader, from index %" PRIu64,
                 state_index(store_durable(self->store)));
        etcd_mirror_stop(&self->mirror);
        self->mirror.revision = MAX(self->mirror.revision, self->seat.term);
        self->term = self->writer.mark_revision = self->seat.term;
        self->writer.mark_time = clock_monotonic();
    }
    store_lead(self->store, self->seat.lease_end);
}

static void on_seat_changed(void *context, const struct seat *seat)
{
    struct etcd_backend *self = context;
    self->seat = *seat;
    follow_seat(self);
}

static void on_rewound(void *context)
{
    halt(context, &rewound);
}

static void on_refused(void *context, const struct error *why)
{
    halt(context, why);
}

static int decode_head(const struct etcd_backend *self, const struct etcd_pair *pair, struct etcd_head *head,
                       struct error *err)
{
    int decoded =
        json_decode(&type_etcd_head, buf_text(&pair->value), pair->value.len, JSON_INTERNAL, head, NULL);
    if (head->format > ETCD_FORMAT)
        return error_of_kind(err, ERROR_CONFLICT,
                             "etcd: a newer muster wrote \"%s\" (format version %" PRIu64
                             ", and this release knows %d). Nothing was changed: run that release again",
                             self->data_prefix, head->format, ETCD_FORMAT);
    if (decoded < 0 || head->format == 0 || head->generation > 1)
        return error_of_kind(
            err, ERROR_INVALID,
            "etcd: \"%s\" is damaged, or is not muster's. Nothing was changed: choose another "
            "prefix, and restore a snapshot there",
            self->head_key);
    return 0;
}

static int take_head(struct etcd_backend *self, const struct etcd_pairs *pairs, bool is_everything,
                     struct error *err)
{
    uint64_t known_index = self->head.index;
    const struct etcd_pair *found = NULL;
    vec_each (pair, pairs)
        if (text_equal(pair->key.data, self->head_key))
            found = pair;
    if (found || is_everything) {
        self->head = (struct etcd_head){0};
        self->head_revision = found ? etcd_number(found->mod_revision) : 0;
    }
    if (found && !found->is_deleted && decode_head(self, found, &self->head, err) < 0)
        return -1;
    if (self->head.index < known_index)
        *err = rewound;
    return self->head.index < known_index ? -1 : 0;
}

static int take_records(struct etcd_backend *self, struct etcd_pairs *pairs, bool is_everything,
                        struct error *err)
{
    AUTO(raw_records_clear) struct raw_records records = {0};
    vec_each (pair, pairs) {
        const char *key = text_after(pair->key.data, self->generation_prefixes[self->head.generation]);
        if (!key)
            continue;
        vec_push(&records, (struct raw_record){text_dup(key), pair->value});
        pair->value = (struct buf){0};
    }
    return store_absorb(self->store, &records, is_everything, self->head.index, err);
}

/* Nothing is written before this, so a server leaves data that it refuses untouched. */
static void stand_for_election(struct etcd_backend *self)
{
    text_set(&self->roster->trouble, NULL);
    self->roster->leaderless_since = clock_monotonic();
    self->election = election_start(
        &(struct election_options){self->client, self->roster, self->servers_prefix, self->leader_key,
                                   self->head_key, on_seat_changed, on_rewound, on_refused, self});
}

static void on_data_changed(struct etcd_mirror *mirror, struct etcd_pairs *pairs, bool is_everything)
{
    struct etcd_backend *self = CONTAINER_OF(mirror, struct etcd_backend, mirror);
    uint64_t generation = self->head.generation;
    struct error err;
    int result = take_head(self, pairs, is_everything, &err);
    if (result == 0 && !is_everything && self->head.generation != generation) {
        mirror->revision = 0;
        etcd_mirror_start(mirror);
    } else if (result < 0 || take_records(self, pairs, is_everything, &err) < 0) {
        halt(self, &err);
    } else if (self->election) {
        follow_seat(self);
    } else if (!self->is_halted) {
        stand_for_election(self);
    }
}

static void on_data_failed(struct etcd_mirror *mirror, const struct error *err)
{
    struct etcd_backend *self = CONTAINER_OF(mirror, struct etcd_backend, mirror);
    if (self->election)
        return;
    text_set(&self->roster->trouble, err->message);
    if (!self->has_complained)
        log_warn("cluster", "waiting for etcd: %s", err->message);
    self->has_complained = true;
}

void etcd_backend_start(struct backend *backend, struct store *store, struct roster *roster,
                        void (*halted)(void *context, const struct error *why), void *context)
{
    struct etcd_backend *self = CONTAINER_OF(backend, struct etcd_backend, backend);
    self->store = store;
    self->roster = roster;
    self->halted = halted;
    self->context = context;
    self->mirror = (struct etcd_mirror){self->client, self->data_prefix, on_data_changed, on_data_failed};
    etcd_mirror_start(&self->mirror);
}

void etcd_backend_halt(struct backend *backend, const struct error *why)
{
    struct etcd_backend *self = CONTAINER_OF(backend, struct etcd_backend, backend);
    halt(self, why);
}

static void close_backend(struct backend *backend)
{
    struct etcd_backend *self = CONTAINER_OF(backend, struct etcd_backend, backend);
    etcd_mirror_stop(&self->mirror);
    etcd_writer_stop(&self->writer);
    election_free(self->election);
    etcd_client_free(self->client);
    char *texts[] = {self->servers_prefix,
                     self->leader_key,
                     self->data_prefix,
                     self->head_key,
                     self->generation_prefixes[0],
                     self->generation_prefixes[1]};
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        free(texts[i]);
    free(self);
}

struct backend *etcd_backend_open(const struct etcd_config *config, struct error *err)
{
    static const struct backend_ops ops = {NULL, etcd_write, etcd_replace, close_backend};
    struct etcd_client *client = etcd_client_new(config, err);
    if (!client) {
        error_wrap(err, "etcd");
        return NULL;
    }
    AUTO(free_text)
    char *root = text_format("%s%s", config->prefix, text_ends_with(config->prefix, "/") ? "" : "/");
    struct etcd_backend *self = NEW(struct etcd_backend);
    *self = (struct etcd_backend){
        .backend = {&ops, "etcd"},
        .client = client,
        .servers_prefix = text_format("%sservers/", root),
        .leader_key = text_format("%sservers/leader", root),
        .data_prefix = text_format("%sdata/", root),
        .head_key = text_format("%sdata/head", root),
        .generation_prefixes = {text_format("%sdata/0/", root), text_format("%sdata/1/", root)},
    };
    return &self->backend;
}
