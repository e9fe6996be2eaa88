/* What the files behind services.h share. */
#pragma once

#include "base/dict.h"
#include "lifecycle/check_restart.h"
#include "node/registry/check_runner.h"
#include "node/registry/notes.h"
#include "node/registry/reasons.h"
#include "node/registry/registry.h"
#include "node/registry/services.h"
#include "node/registry/services_metrics.h"

enum registry_choice {
    CHOICE_UNKNOWN,
    CHOICE_CONSUL,
    CHOICE_BUILTIN
};

struct node_services {
    struct services_options options;
    struct registry *consul; /* Started only once it is chosen. */
    struct registry *builtin;
    enum registry_choice choice;
    bool is_restored;

    struct dict handles; /* By allocation ID. */
    struct dict entries; /* By service ID. */
    struct list awaited; /* Consul's checks that something may be waiting on. */
    struct dict unsaved; /* The IDs whose notes are out of date. */
    struct deferred save;
    struct probe_counts probe_counts;
    struct timer save_retry;
};

struct queued_event {
    char *task, *message;
};

struct allocation_services {
    struct node_services *services;
    char *allocation_id;
    const struct services_hooks *hooks;
    void *owner;

    struct list entries;
    struct strmap problems; /* From each message to its service's name. */
    bool is_awaited;
    bool knows_of_outage;
    MAP(struct sidecar_feed *) feeds; /* By task. */
    struct native_door *native_door;

    /* Hooks run from here, one in each turn of the loop, since any of them may free the handle. */
    struct deferred hooks_turn;
    VEC(struct queued_event) events;
    bool has_changed;
};

struct service_entry {
    struct wanted_entry wanted; /* The checks that we run keep their status and output in here. */
    struct allocation_services *handle;
    struct registry *registry;
    VEC(struct entry_check *) checks; /* In the order of wanted.roles. */
    struct entry_memo memo;
    struct link link;
};

struct entry_check {
    struct service_entry *entry;
    struct health_check *check; /* Both point into entry->wanted. */
    const struct check_role *role;

    struct check_runner runner; /* For a check that Consul runs, only its machine is used. */
    char *observed_output;
    int status_code;
    uint32_t flaps;
    nanos changed_at;
    enum health_status initial_status;
    bool is_joining;     /* It was added to an entry that Consul had, and Consul has not listed it yet. */
    bool starts_passing; /* And that entry passes. */

    struct check_memo memo;
    struct check_state noted;
    enum health_status reported_status;
    nanos reported_at;
    bool has_new_output;

    struct restart_watch watch;
    struct probe *opinion;
    bool restart_is_due;
    struct timer timer; /* Asks for a fresh reading. */
    struct link awaited;
};

/* ---- services.c ---- */

void handle_changed(struct allocation_services *handle);
void handle_add_event(struct allocation_services *handle, const char *task, const char *message);

/* ---- mesh.c ---- */

void mesh_follow(struct allocation_services *handle, const struct allocation_view *view);
void mesh_leave(struct allocation_services *handle);

/* ---- entry.c ---- */

extern const struct reconciler_observer entry_observer;

/* Both take `wanted`. */
void entry_add(struct allocation_services *handle, struct wanted_entry *wanted);
void entry_update(struct service_entry *entry, struct wanted_entry *wanted);
/* Has it removed from its registry, and frees it. */
void entry_withdraw(struct service_entry *entry);
void entry_free(struct service_entry *entry);
/* Moves it, if the choice of registry now puts it elsewhere. */
void entry_follow_choice(struct service_entry *entry);

/* Has the note with that ID written, or deleted, before the loop sleeps. */
void notes_touch(struct node_services *services, const char *id);
void notes_touch_all(struct node_services *services);
void notes_save(struct node_services *services);
const struct registry_note *notes_find(const struct node_services *services, const char *id);

/* ---- entry_checks.c ---- */

/* Gives the entry the checks of its `wanted`. Those that it already had carry on, and point into the
 * previous `wanted` until this returns. For a new entry, `note` may say where they left off. */
void entry_checks_bind(struct service_entry *entry, bool is_new, const struct registry_note *note);
void entry_checks_free(struct service_entry *entry);
/* Chooses the first status of each check that is being added, by how Consul lists the others. */
void entry_checks_join(struct service_entry *entry, const struct registration *service,
                       const struct registration *sidecar);
/* Takes Consul's results. With NULL for both, it has none. */
void entry_checks_observe(struct service_entry *entry, const struct registration *service,
                          const struct registration *sidecar, nanos began);
const char *entry_check_output(const struct entry_check *check);
/* Has Consul read more often while this check's result is waited on. */
void entry_check_await(struct entry_check *check);
void entry_checks_review_awaited(struct registry *consul);
