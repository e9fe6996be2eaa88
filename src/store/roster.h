/* The servers of a cluster, and which of them leads, as far as this one knows. */
#pragma once

#include "base/error.h"
#include "base/fields.h"
#include "base/list.h"

struct member {
    char *id; /* Its node's, if it is one too. */
    char *name, *datacenter, *build;
    char *region, *registry;          /* The same on all: see member_check_agrees. */
    char *has_acls, *vault_is_open;   /* Likewise: "true" or "false". */
    char *http_address, *rpc_address; /* As advertised: "host:port". */
    nanos failed_at;                  /* Monotonic. 0 while it is alive. */
};

extern const struct type type_member;

/* Fails if the cluster would behave differently, depending on which of the two led it. */
int member_check_agrees(const struct member *self, const struct member *other, struct error *err);

struct members {
    VEC_OF(struct member);
};

struct roster_observer {
    void (*changed)(struct roster_observer *observer);
    struct link link;
};

struct roster {
    struct member self;
    bool is_shared;         /* Otherwise this is the only server, and always leads. */
    struct members members; /* By name. One that has failed is remembered for a day. */
    char *leader;           /* Its rpc address, or NULL. */
    nanos leaderless_since; /* Monotonic. */
    char *trouble;          /* Why there is no leader, if that is known. */
    struct list observers;  /* Owned by the callers, who append and remove them. */
};

/* Copies `self`. */
void roster_start(struct roster *roster, const struct member *self, bool is_shared);
void roster_clear(struct roster *roster);

/* Those not in `alive` have failed. Tells the observers, if anything differs. */
void roster_update(struct roster *roster, const struct members *alive, const char *leader);
