/* ephemeral_disk.migrate: how an allocation's data travels to its successor on another node.
 *
 * The successor's node asks the servers for one page after another, and the leader asks the old node over
 * that node's own connection. Each page says where the next begins, so nobody keeps a session, and any call
 * may be repeated. Paths are bytes, since a file's name need not be text. */
#pragma once

#include "model/cluster_protocol.h"

/* On the servers, for the successor. */
#define CLUSTER_DISK_PATH CLUSTER_PREFIX "/disk"
/* On a node, for the one that has ended. It is on no port: only the leader reaches it. */
#define CLUSTER_DISK_PAGE_PATH CLUSTER_PREFIX "/disk-page"

/* Zeroed, it is the start. */
struct disk_position {
    struct buf path;
    int64_t offset;
};

struct disk_request {
    char *allocation_id;
    struct disk_position from;
};

enum disk_entry_kind {
    DISK_DIRECTORY,
    DISK_FILE,
    DISK_LINK
};

/* A directory comes before what is in it, and a large file in several pieces. */
struct disk_entry {
    enum disk_entry_kind kind;
    struct buf path; /* "alloc/data/..." or "<task>/local/..." */
    int64_t mode, owner, group;
    nanos modified;
    int64_t offset;
    struct buf data; /* For a link, its target. */
};

struct disk_page {
    VEC(struct disk_entry) entries;
    struct disk_position next; /* Zeroed after the last page. */
    /* If either is set, there are no entries. */
    char *delay;   /* Why it cannot be had now: ask again. */
    char *absence; /* Why it will never be had. */
};

extern const struct type type_disk_position, type_disk_request, type_disk_page;
DEFINE_CLEAR(disk_request_clear, struct disk_request, type_disk_request)
DEFINE_CLEAR(disk_page_clear, struct disk_page, type_disk_page)
