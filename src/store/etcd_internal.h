/* The inside of the etcd back end: etcd.c follows, and etcd_write.c writes. */
#pragma once

#include "store/election.h"

enum {
    ETCD_FORMAT = 1
};

/* The value of the key that every transaction sets. No two transactions have the same. */
struct etcd_head {
    uint64_t format;
    uint64_t generation; /* 0 or 1: where the records are. A snapshot is restored into the other. */
    uint64_t index;
    int64_t term;
    uint64_t serial;
};

extern const struct type type_etcd_head;

struct etcd_writer {
    backend_done_fn *done; /* NULL while idle. */
    void *context;

    struct etcd_call call;
    struct timer retry;
    unsigned failures;
    struct buf body, head_text;
    struct etcd_head head;
    bool may_be_in_flight; /* An attempt has had no answer. */
    struct error refusal;

    const struct raw_records *replacement;
    size_t staged;
    uint64_t replacement_index;

    /* History before the mark is compacted at the next one. */
    struct etcd_call compaction;
    int64_t mark_revision;
    nanos mark_time;
    size_t bytes_since_mark;
};

struct etcd_backend {
    struct backend backend;
    struct etcd_client *client;
    struct store *store;
    struct roster *roster;
    void (*halted)(void *context, const struct error *why);
    void *context;

    char *servers_prefix, *leader_key, *data_prefix, *head_key, *generation_prefixes[2];
    struct etcd_mirror mirror; /* Stopped while leading. */
    struct etcd_head head;
    int64_t head_revision;

    struct election *election;
    struct seat seat;
    int64_t term; /* In which it leads, or 0. */
    bool is_halted, has_complained;
    struct etcd_writer writer;
};

/* etcd_write.c */
void etcd_write(struct backend *backend, const struct batch *batches, size_t count, backend_done_fn *done,
                void *context);
void etcd_replace(struct backend *backend, const struct raw_records *records, uint64_t index,
                  backend_done_fn *done, void *context);
/* Drops the write under way, without calling back. */
void etcd_writer_stop(struct etcd_writer *writer);
